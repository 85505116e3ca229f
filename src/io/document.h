// Tensors as JSON or MessagePack: an object with flat "data" and a "shape", nested lists, or an
// object that names several of these.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/contents.h"
#include "io/input_file.h"
#include "io/option_speller.h"
#include "os/atomic_file.h"

namespace plait::io {

/// Also reads the index of a sharded model, and so the shards beside `path`.
Contents read_json(const std::string& path, std::string_view json, std::optional<DType> asked,
                   OptionSpeller spell);
Contents read_message_pack(const InputFile& file, std::optional<DType> asked, OptionSpeller spell);

void write_json(const Parcel& parcel, AtomicFile& file);
void write_message_pack(const Parcel& parcel, AtomicFile& file);

}  // namespace plait::io

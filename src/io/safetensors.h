// The safetensors format: the length of a JSON header, the header, and raw elements.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/contents.h"
#include "io/input_file.h"
#include "os/atomic_file.h"

namespace plait::io {

/// Whether a file that begins with `head` is in this format.
bool begins_as_safetensors(std::string_view head);

Contents read_safetensors(const SharedFile& file);
void write_safetensors(const Parcel& parcel, AtomicFile& file);

std::int64_t bytes_in_safetensors(const NamedTensor& tensor);

}  // namespace plait::io

// Tables of text: CSV, TSV, and numbers between spaces.
#pragma once

#include <optional>
#include <string>

#include "io/contents.h"
#include "io/encoding.h"
#include "os/atomic_file.h"

namespace plait::io {

/// One matrix, with a row for each row of data. `path` is for messages.
Contents read_table(const std::string& path, Text contents, std::optional<DType> asked,
                    const TableOptions& options);

void write_table(const Parcel& parcel, char delimiter, AtomicFile& file);

}  // namespace plait::io

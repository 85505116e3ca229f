// Which format a file is in.
#pragma once

#include <optional>
#include <string>

#include "io/contents.h"

namespace plait::io {

/// The contents decide where they can, and otherwise the extension does.
Contents read_file(const std::string& path, std::optional<DType> asked, const TableOptions& table);

/// The extension decides.
void write_file(const Parcel& parcel);

}  // namespace plait::io

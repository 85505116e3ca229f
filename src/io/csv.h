// Comma-separated numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plait/tensor.h"

namespace plait::io {

/// A matrix on the CPU, with a row for each line that is not blank. `path` is for messages.
Tensor parse_csv(std::string_view contents, const std::string& path, std::optional<DType> dtype);

}  // namespace plait::io

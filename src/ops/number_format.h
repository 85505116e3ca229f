// Numbers as NumPy writes them.
#pragma once

#include <string>
#include <vector>

#include "plait/tensor.h"

namespace plait {

/// Each element in row-major order, in one notation and padded to one width.
std::vector<std::string> format_elements(const Tensor& x);

/// The one element, with all the digits that it takes to tell it from its neighbours.
std::string format_scalar(const Tensor& x);

}  // namespace plait

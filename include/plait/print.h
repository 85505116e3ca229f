#pragma once

#include <iosfwd>
#include <string>

#include "plait/tensor.h"

namespace plait {

/// The values as NumPy prints them. Past 1,000 elements only three at each end of an axis are
/// shown, and only those are downloaded.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& out, const Tensor& x);

/// The same with commas, the dtype, and any device but the CPU: `Tensor([1, 2], dtype=int64)`.
std::string repr(const Tensor& x);

}  // namespace plait

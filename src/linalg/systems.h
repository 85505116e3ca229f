// Gaussian elimination, for square matrices of at least 32-bit floats. `name` is the operation that
// an error is blamed on.
#pragma once

#include <string_view>

#include "plait/tensor.h"

namespace plait::linalg {

/// Throws LinAlgError for a matrix that is singular or not finite.
Tensor inverse(std::string_view name, const Tensor& x);

/// Numbers whose product is the determinant. They have no derivative.
Tensor signed_pivots(std::string_view name, const Tensor& x);

}  // namespace plait::linalg

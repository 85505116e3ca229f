#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait {

/// The matrix product over the last two axes; the others broadcast. A vector counts as a row on the
/// left and a column on the right. Views are read in place. Throws ShapeError.
Tensor matmul(Tensor a, Tensor b);

/// Sums products over pairs of axes: those listed, or the last `count` of `a` and the first of `b`.
/// The result has the other axes of `a`, and then those of `b`.
Tensor tensordot(Tensor a, Tensor b, int count = 2);
Tensor tensordot(Tensor a, Tensor b, const Axes& a_axes, const Axes& b_axes);

/// NumPy's: over the last axis of `a`, and the last but one of `b` or its only one. With a 0-d
/// tensor it multiplies.
Tensor dot(Tensor a, Tensor b);

/// The matrix of the products of each element of `a` with each of `b`.
Tensor outer(Tensor a, Tensor b);

/// The Kronecker product: blocks like `b`, each times an element of `a`.
Tensor kron(Tensor a, Tensor b);

/// The sum along `diagonal(x, offset, axis1, axis2)`.
Tensor trace(Tensor x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1,
             std::optional<DType> dtype = {});

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
Tensor vecdot(Tensor a, Tensor b, int axis = -1);

}  // namespace plait

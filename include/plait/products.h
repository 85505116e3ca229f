#pragma once

#include "plait/tensor.h"

namespace plait {

/// The matrix product over the last two axes; the others broadcast. A vector counts as a row on the
/// left and a column on the right. Views are read in place. Throws ShapeError.
Tensor matmul(Tensor a, Tensor b);

/// Sums products over pairs of axes: those listed, or the last `count` of `a` and the first of `b`.
/// The result has the other axes of `a`, and then those of `b`.
Tensor tensordot(Tensor a, Tensor b, int count = 2);
Tensor tensordot(Tensor a, Tensor b, const Axes& a_axes, const Axes& b_axes);

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
Tensor vecdot(Tensor a, Tensor b, int axis = -1);

}  // namespace plait

#pragma once

#include "plait/tensor.h"

namespace plait {

/// The matrix product over the last two axes; the others broadcast. A vector counts as a row on the
/// left and a column on the right. Views are read in place. Throws ShapeError.
Tensor matmul(Tensor a, Tensor b);

}  // namespace plait

#pragma once

#include "plait/tensor.h"

namespace plait {

/// The row-major positions of the elements that are not zero. It waits for their count.
Tensor nonzero_positions(Tensor x);

}  // namespace plait

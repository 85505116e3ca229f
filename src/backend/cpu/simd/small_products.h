// Products that are too small to repay packing, of operands as they lie.
#pragma once

#include "kernel/direct.h"

namespace plait::cpu {

/// Real floats take vector loops where the operands are contiguous along the sum, or one is along
/// the rows of the result.
void multiply_small(const kernel::SmallProduct& product);

}  // namespace plait::cpu

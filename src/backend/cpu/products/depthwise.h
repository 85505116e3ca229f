#pragma once

#include "backend/cpu/products/formula.h"
#include "kernel/contraction.h"

namespace plait::cpu {

/// Runs narrow products whose operands are contiguous along an axis of the batch, side by side in
/// the lanes of vectors: a depthwise convolution with its channels last, or one of its gradients.
/// False, and nothing is done, for any other product.
bool try_depthwise(const kernel::Contraction& given, CodeCache& cache);

}  // namespace plait::cpu

#pragma once

#include "backend/cpu/products/formula.h"
#include "backend/cpu/simd/microkernel.h"
#include "kernel/contraction.h"

namespace plait::cpu {

/// A blocked matrix product in the manner of BLIS, with any strides and anything fused. False if
/// the microkernel flushes subnormal numbers and may have met one, so that the result may be wrong.
bool try_gemm(const kernel::Contraction& product, const Microkernel& kernel, CodeCache& cache);

}  // namespace plait::cpu

#pragma once

#include <vector>

#include "backend/cpu/simd/microkernel.h"
#include "kernel/contraction.h"

namespace plait::cpu {

/// Those that could run the product, the narrowest first. The last never flushes subnormal numbers,
/// and any that is slower than it is not worth running.
std::vector<Microkernel> microkernels_for(const kernel::Contraction& product);

/// Whether a GEMM of narrow numbers would be faster than the loops for few rows.
bool has_faster_microkernel(const kernel::Contraction& product);

}  // namespace plait::cpu

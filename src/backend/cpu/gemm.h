#pragma once

#include "kernel/contraction.h"

namespace plait::cpu {

/// The dtype in which `gemm` sums and writes products of `dtype`.
DType gemm_result_type(DType dtype);

/// A blocked matrix product in the manner of BLIS. Packing reads through tables of offsets, so the
/// operands may have any strides. `c` has the dtype `gemm_result_type(contraction.dtype)`.
void gemm(const kernel::Contraction& contraction);

}  // namespace plait::cpu

// The cost model that chooses how a Contraction runs.
#pragma once

#include "kernel/arranging.h"

namespace plait::gpu {

/// Which operands are better copied to a plain order first, so that the product itself runs faster.
/// `product` is arranged for BLAS; `has_library` says whether a vendor's GEMM would then take it.
kernel::RoleSet worth_copying(const kernel::Contraction& product, bool has_library);

}  // namespace plait::gpu

// Operands that a device's copy engine fetches by itself, a square at a time.
#pragma once

#include <optional>

#include "backend/gpu/limits.h"
#include "kernel/contraction.h"

namespace plait::gpu {

/// The side of a square, in 16-bit elements. A line of it is a panel's.
inline constexpr int kBulkSide = 64;

/// Nothing unless the operand is a batch of aligned matrices of 16-bit floats.
std::optional<BulkMatrices> as_bulk_matrices(const kernel::Contraction& product, int tensor,
                                             bool along_k);

}  // namespace plait::gpu

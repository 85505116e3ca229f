// Finding quantised weights in a prologue, however it was written.
#pragma once

#include <optional>

#include "backend/cpu/products/formula.h"
#include "backend/cpu/simd/block_loops.h"

namespace plait::cpu {

/// A prologue that scales small integers in blocks, as `BlockFormat` describes them.
struct BlockPattern {
  /// The blocks must lie along the columns, in the order that those have.
  static std::optional<BlockPattern> find(const kernel::Contraction& product, int tensor,
                                          Groups groups, CodeCache& cache);

  BlockFormat format;
  Matrices low;  // A column for each byte.
  std::optional<Matrices> high;
  Formula scales;  // A column for each group.
  std::optional<Formula> extras;
};

/// Whether a product is of float32, and this prologue of it reads bytes.
bool may_have_blocks(const kernel::Contraction& product, int tensor);

/// If a prologue's bytes lie along k, puts that in the order of blocks.
void order_for_blocks(kernel::Contraction& product, int tensor);

}  // namespace plait::cpu

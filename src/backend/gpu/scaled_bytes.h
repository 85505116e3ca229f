#pragma once

#include <optional>
#include <vector>

#include "backend/gpu/product_tensor.h"

namespace plait::gpu {

/// Rows that are rounded to int8 have a scale for so many terms.
inline constexpr int kRoundedBlock = 32;

/// A prologue that casts bytes to floats, and then only scales and shifts whole blocks of them, or
/// halves of blocks. Its roundings are left out.
struct ScaledBytes {
  struct Step {
    kernel::Op op;
    kernel::Value by;
  };

  /// A pack must be a block.
  static std::optional<ScaledBytes> find(const ProductTensor& weights);

  kernel::Value bytes;
  int group = kRoundedBlock;  // The terms that take the same steps.
  std::vector<Step> steps;    // The last first.
};

}  // namespace plait::gpu

#pragma once

#include <cstdint>

#include "kernel/contraction.h"

namespace plait::kernel {

/// target[indices[i], j] = values[i, j], where of several `i` with one index the last wins.
/// Nothing is empty, and the target shares no memory with the others.
struct Scatter {
  DType dtype = float32;
  std::int64_t count = 0;
  bool is_distinct = false;  // Whether it is known that no index comes twice.

  /// `count` of the device's widest signed integers, each an element of `indexed` in row-major
  /// order.
  Origin indices;

  Memory target = nullptr;
  Layout indexed;  // The target's axes that an index picks from, with the target's offset.
  Layout rest;     // Its other axes, which `j` runs over.

  Origin values;
  std::int64_t value_stride = 0;  // Along `i`.
  Strides value_rest;             // Along the axes of `rest`.
};

}  // namespace plait::kernel

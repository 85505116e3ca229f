#pragma once

#include <cstdint>

#include "kernel/contraction.h"

namespace plait::kernel {

/// target[indices[i], j] = values[i, j], or the same with +=.
/// Nothing is empty, and the target shares no memory with the others.
struct Scatter {
  enum class Mode : std::uint8_t {
    last_wins,  // Of several `i` with one index.
    distinct,   // It is known that no index comes twice.
    add,  // In an order that the indices fix. The dtype is real, and has 32 or 64 bits. A failure
          // may leave some of the sums made.
  };

  DType dtype = float32;
  std::int64_t count = 0;
  Mode mode = Mode::last_wins;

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

#pragma once

#include <algorithm>
#include <bit>

#include "kernel/contraction.h"

namespace plait::kernel {

/// Sorts each row of a row-major matrix. NaN counts as the largest number. With `indices` the sort
/// is stable, and the two zeros are equal. Nothing is empty, and no memory is shared. Indices
/// are the device's widest signed integers.
struct Sort {
  DType dtype = float32;  // Any real one.
  bool descending = false;
  std::int64_t rows = 1;
  std::int64_t length = 1;
  Origin from;
  Memory values = nullptr;
  Memory indices = nullptr;  // Where in its row each value was, if it is wanted.
  /// If it is not zero, the values are integers from zero to below this.
  std::int64_t bound = 0;
  /// If it has a count, `values` gets only these places of each sorted row. That is for a device
  /// that `selects`, with no indices, and values of at least 32 bits.
  Range selected{};

  /// How many of the values' low bytes tell them apart.
  int key_bytes() const {
    if (bound == 0) return itemsize(dtype);
    return std::max(1, (static_cast<int>(std::bit_width<std::uint64_t>(bound - 1)) + 7) / 8);
  }
};

}  // namespace plait::kernel

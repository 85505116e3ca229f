#pragma once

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
};

}  // namespace plait::kernel

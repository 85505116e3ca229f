#pragma once

#include "kernel/contraction.h"

namespace plait::kernel {

/// Running sums or products along the middle axis of a row-major (outer, length, inner) array.
/// Nothing is empty.
struct Scan {
  Op op = Op::sum;        // Or `prod`, or `complex_prod`, whose elements are pairs.
  DType dtype = float32;  // Or float64, or the device's widest unsigned one, for any integers.
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
  Origin from;
  Memory to = nullptr;
  /// If not zero, `from` is a vector of bools of which this many are set, and their running sum is
  /// only a means: `to` gets their positions.
  std::int64_t set_count = 0;

  int parts() const { return op == Op::complex_prod ? 2 : 1; }
  std::int64_t size() const { return outer * length * inner; }
};

}  // namespace plait::kernel

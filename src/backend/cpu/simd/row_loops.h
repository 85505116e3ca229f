// The inner loops of a few rows, x, times a matrix of weights, which they read once and where it
// lies. Pitches count elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plait/dtype.h"

namespace plait::cpu {

/// The most lanes that any of these loops has, and so the least length of a row of weights.
inline constexpr std::int64_t kRowStep = 16;

struct RowProduct {
  const std::byte* x;
  std::int64_t x_pitch;
  std::int64_t x_rows;
  const std::byte* weights;
  std::int64_t pitch;
  std::int64_t rows;
  std::int64_t length;
  std::int64_t ahead;  // The bytes from a weight to one that is prefetched meanwhile.
  std::byte* sums;
  std::int64_t sums_pitch;
  bool accumulate = false;
};

using RowLoop = void (*)(const RowProduct& product);

struct RowLoops {
  int lanes = 0;
  /// Each row of x by each row of weights. A sum is a vector, and `sums_pitch` counts those. x is
  /// in steps that are `x_pitch` apart, each with `kRowStep` elements of every row. If the length
  /// is no multiple of that, the last step has zeros and then the remaining elements.
  RowLoop dots = nullptr;
  /// Adds up the lanes of each of some vectors. Both arrays have room for a multiple of `lanes`.
  void (*add_lanes)(std::byte* totals, const std::byte* vectors, std::int64_t count) = nullptr;
  /// Adds to each row of sums the rows of weights, each times its element of a row of x.
  RowLoop axpys = nullptr;
};

/// x has the dtype of the sums. There are none unless `weights` is that too, or is a 16-bit float
/// or int8 that is summed in 32 bits of its kind.
RowLoops find_row_loops(DType sums, DType weights);

}  // namespace plait::cpu

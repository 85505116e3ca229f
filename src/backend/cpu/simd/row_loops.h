// The inner loops of a few rows, x, times a matrix of weights, which they read once and where it
// lies. Pitches count elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plait/dtype.h"

namespace plait::cpu {

/// The most lanes that any of these loops has, and so the least length of a row of weights.
inline constexpr std::int64_t kRowStep = 16;

/// Bytes that stand for (field + offset) * scale, where a run of them shares the last two.
struct Quantised {
  enum class Fields : std::uint8_t { signed_bytes, bytes, nibbles };

  std::uint8_t flipped = 0;  // The bits that are inverted first, except in signed bytes.
  float offset = 0;          // Of all runs, unless each has its own.
  std::int64_t run = 0;      // A multiple of `kRowStep`, as is the next.
  std::int64_t first_run = 0;
  const float* scales = nullptr;
  std::int64_t pitch = 0;       // Of the scales.
  std::int64_t to_offsets = 0;  // From a run's scale to its own offset.
  // How much further on the high nibble's are than the low one's.
  std::int64_t high_x = 0;
  std::int64_t high_scales = 0;
};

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
  const Quantised* quantised = nullptr;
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

/// In float32. Signed bytes have no offset. Other bytes, and any fields with flipped bits, need one
/// for each run.
RowLoop find_quantised_dots(Quantised::Fields fields, bool has_offsets);

}  // namespace plait::cpu

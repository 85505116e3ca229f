// Products of quantised weights with rows that have been rounded to int8.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backend/cpu/simd/block_loops.h"

namespace plait::cpu {

/// Each array has row after row.
struct RoundedRows {
  std::int64_t blocks;
  int groups;  // Of a block, as the weights have them.
  std::int8_t* integers;
  float* scales;  // Of each block.
  float* sums;    // Of the rounded values of each group.

  RoundedRows from(std::int64_t row) const {
    const std::int64_t skipped = row * blocks;
    return {blocks, groups, integers + skipped * kBlockTerms, scales + skipped,
            sums + skipped * groups};
  }
};

/// The rows of weights that are packed together, and their bytes for each block.
inline constexpr std::int64_t kPanelRows = 16;
inline constexpr std::int64_t kPanelBlockBytes = kPanelRows * (kBlockTerms + 4 * sizeof(float));

/// The weights have no offsets that vary.
struct Int8Loops {
  /// Fills the first row. A block that is not finite gets NaN as its scale.
  void (*round)(const float* x, const RoundedRows& to);
  /// The dot product of the first row of `x` with each row of weights.
  void (*dots)(const BlockRows& weights, const RoundedRows& x, float* sums);
  /// The same for `count` rows, each of which gets `kPanelRows` sums. There are at most so many
  /// rows of weights, which are first packed into `panel`.
  void (*panel_dots)(const BlockRows& weights, std::byte* panel, const RoundedRows& x,
                     std::int64_t count, float* sums, std::int64_t pitch);
};

/// Nothing unless the processor has AVX2.
std::optional<Int8Loops> find_int8_loops(const BlockFormat& format);

}  // namespace plait::cpu

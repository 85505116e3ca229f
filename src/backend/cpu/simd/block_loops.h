// The inner loops over quantised weights, which lie in blocks of 32 small integers. Pitches count
// elements.
#pragma once

#include <cstdint>

namespace plait::cpu {

inline constexpr std::int64_t kBlockTerms = 32;

/// A weight is `(integer + offset) * scale + addend`, rounded at each step.
struct BlockFormat {
  /// Which of the offset and the addend varies as the scale does, and is in `BlockRows::extras`.
  enum class Extra : std::uint8_t { none, offsets, addends };

  /// With 8, each integer is a byte. Otherwise 16 bytes have the low four bits of one half of the
  /// block in their low nibbles, and of the other in their high ones. Any higher bits are in 32-bit
  /// words: integer `i` of those of a word has field `i / 4` of its byte `i % 4`.
  int bits = 8;
  bool is_high_first = false;  // Whether the high nibbles are the first half's.
  std::uint8_t flipped = 0;    // The bits of the bytes that are inverted first.
  float offset = 0;            // Unless it varies.
  Extra extra = Extra::none;
  bool is_halved = false;  // Whether each half of a block has a scale of its own.

  std::int64_t low_bytes() const { return bits == 8 ? kBlockTerms : kBlockTerms / 2; }
  std::int64_t high_bytes() const { return bits == 8 ? 0 : (bits - 4) * kBlockTerms / 8; }
  /// The scales of a block.
  int groups() const { return is_halved ? 2 : 1; }
};

struct BlockRows {
  BlockFormat format;
  std::int64_t rows;
  std::int64_t blocks;
  const std::uint8_t* low;
  std::int64_t low_pitch;
  const std::uint8_t* high = nullptr;
  std::int64_t high_pitch = 0;
  float* scales = nullptr;  // Row after row, as are the next.
  float* extras = nullptr;

  std::int64_t groups() const { return blocks * format.groups(); }
};

/// A core draws more from memory when it follows several streams, and asks for lines this far
/// ahead.
inline constexpr int kBlockStreams = 4;
inline constexpr std::int64_t kBlockAheadBytes = 512;

/// Calls `tile(first, apart)`, which takes a row from each stream. For the last few rows they are
/// all the same one.
template <class Tile>
[[gnu::always_inline]] inline void for_each_stream_tile(std::int64_t rows, const Tile& tile) {
  const std::int64_t apart = rows / kBlockStreams;
  for (std::int64_t i = 0; i < apart + rows % kBlockStreams; ++i)
    tile(i < apart ? i : i + (kBlockStreams - 1) * apart, i < apart ? apart : 0);
}

struct BlockLoops {
  /// Writes the weights, and meanwhile prefetches those of as many rows further on.
  void (*decode)(const BlockRows& weights, float* to, std::int64_t pitch);
  /// The dot product of `x` with each row.
  void (*dots)(const BlockRows& weights, const float* x, float* sums);
};

/// A format with addends has no offset.
BlockLoops find_block_loops(const BlockFormat& format);

}  // namespace plait::cpu

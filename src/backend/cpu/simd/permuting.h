// The inner loops of a large permutation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace plait::cpu {

/// A tile of cells, which are elements or runs that stay whole. The cells of a column are
/// neighbours in the source, and those of a row in the destination. Offsets are in bytes.
struct PermutedTile {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  std::span<const std::int64_t> rows;     // Where each begins in the destination,
  std::span<const std::int64_t> columns;  // and in the source.
  std::int64_t cell = 0;
  /// The columns that are the tile's own. Any more are the next tile's, and complete its lines.
  std::int64_t width = 0;
  bool begins_rows = false;  // Whether no other tile completes the line in which a row begins.
};

/// Writes `tile` past the cache, and meanwhile fetches `next`. `buffer` has room for a line more
/// than each of `kLine` rows.
using Permute = void (*)(const PermutedTile& tile, const PermutedTile& next, std::byte* buffer);

/// For cells of 1, 2, 4 or 8 bytes, or of a line or more.
Permute find_permute(std::int64_t cell);

}  // namespace plait::cpu

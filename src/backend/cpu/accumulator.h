#pragma once

#include <array>
#include <cstdint>

#include "backend/cpu/simd/simd.h"

namespace plait::cpu {

/// A reduction in progress over some rows. Pieces are gathered in a tree of wide nodes, so that the
/// rounding error of a sum grows with the logarithm of its length.
class alignas(kLine) Accumulator {
 public:
  static constexpr int kLevels = 5;
  /// More means fewer merges, and a larger error bound.
  static constexpr int kFanIn = 64;

  /// `memory` has room for 2 * kLevels arrays, `pitch` bytes apart.
  Accumulator(Reducer reducer, std::byte* memory, std::int64_t pitch) : reducer_(reducer) {
    for (Level& level : levels_) {
      level.partial = {memory, memory + pitch};
      memory += 2 * pitch;
    }
  }

  void add(const Piece& piece) {
    reducer_.fold(open(), piece, is_fresh());
    count_pieces(1, piece.rows);
  }

  // The same in parts, for up to `room()` pieces that are folded elsewhere.
  Partial open() const { return levels_[0].partial; }
  bool is_fresh() const { return levels_[0].filled == 0; }
  std::int64_t room() const { return kFanIn - levels_[0].filled; }
  void count_pieces(std::int64_t count, std::int64_t rows) {
    levels_[0].filled += static_cast<int>(count);
    for (int level = 0; level + 1 < kLevels && levels_[level].filled == kFanIn; ++level) {
      carry(levels_[level], levels_[level + 1], rows);
    }
  }

  /// The result of all pieces since the last call.
  Partial finish(std::int64_t rows) {
    Level* newest = nullptr;
    for (Level& level : levels_) {
      if (level.filled == 0) continue;
      if (newest != nullptr) carry(*newest, level, rows);
      newest = &level;
    }
    if (newest != nullptr) {
      newest->filled = 0;
      result_ = newest->partial;
    }
    return result_;
  }

  /// What `finish` last returned.
  Partial result() const { return result_; }
  const Reducer& reducer() const { return reducer_; }

 private:
  struct Level {
    Partial partial;
    int filled = 0;
  };

  void carry(Level& from, Level& into, std::int64_t rows) const {
    reducer_.merge(into.partial, from.partial, rows, into.filled++ == 0);
    from.filled = 0;
  }

  Reducer reducer_;
  std::array<Level, kLevels> levels_;
  Partial result_;
};

}  // namespace plait::cpu

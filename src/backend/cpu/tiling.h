// How the interpreter cuts a Program's loop into tiles.
#pragma once

#include <cstdint>

#include "backend/cpu/simd/simd.h"
#include "kernel/program.h"

namespace plait::cpu {

/// A tile is a box of the loop: a piece of each of some rows. Its values lie in a flat array.
struct Tiling {
  Shape tile;             // Its extent along each axis. Those at the edges may be smaller.
  Shape counts;           // The tiles along each axis.
  bool vertical = false;  // Whether the array runs across rows first, or along them.
  std::int64_t rows = 1;
  std::int64_t length = 1;
  std::int64_t row_tiles = 1;  // How many tiles it takes to cover all rows once,
  std::int64_t pieces = 1;     // and to cover the length of a row.

  bool is_resident() const { return pieces == 1; }
  /// Whether it is vertical, with too few rows to fill the vectors.
  bool is_narrow() const { return vertical && rows < kBlock; }
};

/// Whether an elementwise program gathers long runs along its last axis, each by one index. It is
/// then better run as rows, so that an index is worked out once for each.
bool gathers_runs(const kernel::Program& program);

/// Whether the last axis is so short, and so many operands repeat along it or along the one before,
/// that the two had better trade places.
bool repeats_in_short_runs(const kernel::Program& program);

Tiling choose_tiling(const kernel::Program& program);

/// Gives a tile more rows, for machine code, but leaves `least_tiles` of them. No reduction's order
/// changes, nor how loops reach the operands. False if it stays as it is.
bool try_to_grow(Tiling& tiling, const kernel::Program& program, bool keeps_tiles,
                 std::int64_t least_tiles);

}  // namespace plait::cpu

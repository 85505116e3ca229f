// Joins the steps of a hot Program into loops of machine code.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/tile_code.h"

namespace plait::cpu {

/// Runs along the last axis that are shorter than this are better copied together.
inline constexpr std::int64_t kLeastLoopRun = 16;

/// How loops reach one operand.
struct Reach {
  bool direct = false;  // Whether they use it where it lies, rather than through a register.
  bool along = false;   // These are as for a jit::Port.
  bool across = false;
  bool streams = false;
  bool prefetched = false;

  bool operator==(const Reach&) const = default;
};

/// All that machine code depends on beyond a Program's structure.
///
/// A loop sees a tile as runs of equal length. In a pass they are its rows, or if it is vertical,
/// one element of every row. Otherwise they go along the last axis. Where they would be too short
/// the tile is `flat`, and one run, as the row values of a reduction always are.
struct Addressing {
  std::vector<Reach> operands;
  bool is_flat = false;
  bool is_in_place = false;  // Whether the program stores to memory that it loads from.

  bool operator==(const Addressing&) const = default;
};

/// Takes steps that each do one thing and have a register of their own. What no loop can do stays
/// a step, between loops. Gives the loops that `code.loops` still needs functions for.
std::vector<jit::Loop> fuse_loops(TileCode& code, const Addressing& addressing, bool resident,
                                  bool vertical);

}  // namespace plait::cpu

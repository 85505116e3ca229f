// How a Contraction is cut into tiles for a GPU's blocks, and a tile for a block's threads.
#pragma once

#include <array>
#include <cstdint>

#include "backend/gpu/limits.h"
#include "kernel/contraction.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

struct ContractionSchedule {
  /// An operand, and its group of the result's axes: `a` and m, or `b` and n.
  struct Side {
    int tile = 0;          // A block's share of the group,
    int own = 0;           // and a thread's or, with a matrix unit, a warp's.
    bool along_k = false;  // Whether neighbouring threads read along k, or along the group,
    int pack = 1;          // and how many elements each at once.
  };

  // What the source depends on.
  std::array<Side, 2> sides;
  int depth = 0;     // How much of k is in shared memory at a time.
  int unrolled = 0;  // How much of that is multiplied out in straight code.
  int threads = 0;
  int result_pack = 1;
  MatrixShape unit;      // The matrix unit, if it is used.
  bool blocked = false;  // Whether sums are gathered in blocks, to keep their error down.

  // What only the launch depends on.
  std::int64_t parts = 1;  // The blocks that share a tile, each with its own stretch of k.
  std::int64_t part_depth = 0;
  std::int64_t tiles = 0;

  /// The elements from one row of an operand's tile in shared memory to the next. The padding puts
  /// them in different banks.
  int pitch(const Side& side) const {
    return unit.m == 0 ? side.tile + 4 : (side.along_k ? depth : side.tile) + 8;
  }

  void add_to(kernel::Key& key) const;
};

/// The dtype of the sums of a product of `dtype`, or of each of their parts. Unsigned sums wrap
/// around, and their low bits are those of the signed ones.
DType sum_type(DType dtype);

/// The result's elements should lie closer together along n than along m.
ContractionSchedule choose_schedule(const kernel::Contraction& product, const Limits& limits);

}  // namespace plait::gpu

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
    int tile = 0;            // A block's share of the group,
    int own = 0;             // and a thread's or, with a matrix unit, a warp's or a warpgroup's.
    bool along_k = false;    // Whether neighbouring threads read along k, or along the group,
    int pack = 1;            // and how many elements each at once.
    bool is_copied = false;  // Whether those go to shared memory by themselves, past the registers.
    bool is_bulk = false;    // Whether the copy engine fetches it, for a specialised block.
    bool is_ragged = false;  // Whether its last tile reaches past the group's end.
  };

  enum class Method : std::uint8_t {
    tiled,
    /// With too little reuse for tiles, as in a depthwise convolution, a thread multiplies out the
    /// packs of `sides[1].own` columns straight from memory. They lie along the batch.
    direct,
    gemv,  // See gemv_schedule.h.
  };

  // What the source depends on.
  Method method = Method::tiled;
  bool rounds_rows = false;  // To int8.
  /// Where a direct kernel's columns are windows that overlap: the extent of k's last axis, and how
  /// many steps along that lie between two columns. Otherwise zeros.
  int taps = 0;
  int column_step = 0;
  bool taps_run_backwards = false;
  /// If not negative, the other side has few rows, and this one passes by shared memory.
  int weights_side = -1;
  std::array<Side, 2> sides;
  int depth = 0;     // How much of k a step of the loop takes.
  int unrolled = 0;  // How much of that is multiplied out in straight code.
  int stages = 1;    // The steps whose tiles shared memory has room for.
  int lag = 0;  // The steps that a warpgroup's unit may still be working on as the next begins.
  int threads = 0;
  int resident = 0;  // If not zero, the blocks that must fit on one processor.
  /// Whether a block stays for many tiles, with warpgroups that only load, multiply or store.
  bool is_specialised = false;
  int storing_threads = 0;
  int result_pack = 1;
  MatrixShape unit;      // The matrix unit, if it is used.
  bool blocked = false;  // Whether sums are gathered in blocks, to keep their error down.
  bool has_whole_steps = false;

  // What only the launch depends on.
  std::int64_t parts = 1;  // The blocks that share a tile, each with its own stretch of k.
  std::int64_t part_depth = 0;
  std::int64_t blocks = 0;
  int dynamic_bytes = 0;  // Of shared memory.

  /// Where they are not swizzled: the elements from one line of an operand's tile in shared memory
  /// to the next. The padding puts them in different banks.
  int pitch(const Side& side) const {
    return unit.m == 0 ? side.tile + 4 : (side.along_k ? depth : side.tile) + 8;
  }
  bool is_direct() const { return method == Method::direct; }
  int loading_threads() const { return is_specialised ? 4 * 32 : threads; }
  int lines(const Side& side) const { return side.along_k ? side.tile : depth; }
  int run(const Side& side) const { return side.along_k ? depth : side.tile; }

  /// Counts the tiles, and splits k into about so many parts.
  void split(const kernel::Contraction& product, std::int64_t wanted_parts);
  std::int64_t count_tiles(const kernel::Contraction& product) const;

  void add_to(kernel::Key& key) const;
};

/// The dtype of the sums of a product of `dtype`, or of each of their parts. Unsigned sums wrap
/// around, and their low bits are those of the signed ones.
DType sum_type(DType dtype);

/// Whether m or n is so short that most of a tile's work would be on padding.
bool is_matrix_times_vector(const kernel::Contraction& product);

/// The one that would multiply it, if any.
MatrixShape unit_for(const kernel::Contraction& product, const Limits& limits);

/// The result's elements should lie closer together along n than along m.
ContractionSchedule tiled_schedule(const kernel::Contraction& product, const Limits& limits);

/// For real dtypes, where m is the shorter group.
ContractionSchedule direct_schedule(const kernel::Contraction& product, const Limits& limits);

}  // namespace plait::gpu

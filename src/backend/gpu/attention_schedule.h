// How an Attention is cut into tiles of queries and keys for a GPU's blocks.
#pragma once

#include <cstdint>
#include <optional>

#include "backend/gpu/fragments.h"
#include "backend/gpu/limits.h"
#include "kernel/attention.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

struct AttentionSchedule {
  // What the source depends on.
  int queries = 0;  // A block's share of them,
  int keys = 0;     // how many it takes in a step,
  int width = 0;    // and its share of the width.
  int threads = 0;

  /// For threads that multiply for themselves: how much of a dot's depth, and how many keys'
  /// values, are in shared memory at once. With no values there, each thread sums its own keys'
  /// terms.
  int depth = 0;
  int staged_keys = 0;

  /// For a matrix unit. Otherwise zeros.
  int unit_side = 0;                     // If it is square,
  const Fragments* fragments = nullptr;  // and how a warp holds its matrices.
  int team_queries = 0;                  // Those of a warp or a warpgroup.
  int stages = 0;                        // The steps whose tiles shared memory has room for.
  int resident = 0;                      // The blocks that must fit on one processor.
  bool overlaps = false;  // Whether one step's softmax runs beside the last one's second product.

  // What only the launch depends on.
  std::int64_t parts = 1;  // The blocks that share a tile, each with its own steps.
  int dynamic_bytes = 0;

  bool uses_units() const { return team_queries > 0; }
  std::int64_t query_tiles(const kernel::Attention& attention) const;
  std::int64_t key_tiles(const kernel::Attention& attention) const;
  std::int64_t width_tiles(const kernel::Attention& attention) const;
  /// Of the result.
  std::int64_t tiles(const kernel::Attention& attention) const;
  void add_to(kernel::Key& key) const;
};

/// The threads that share a query when they multiply for themselves. Each has four keys.
inline constexpr int kKeyLanes = 16;

/// A matrix unit says for each so many queries whether their results are finite.
inline constexpr int kQueriesInFlag = 8;

AttentionSchedule schedule_for_threads(const kernel::Attention& attention, const Limits& limits,
                                       bool may_split);

/// Nothing unless the device's matrix units suit it, were its vectors aligned runs.
std::optional<AttentionSchedule> schedule_for_units(const kernel::Attention& attention,
                                                    const Limits& limits);

/// Whether the vectors are runs that begin at multiples of `elements`.
bool are_aligned(const kernel::Attention& attention, const kernel::Attention::Vectors& vectors,
                 int elements);

}  // namespace plait::gpu

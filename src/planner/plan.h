// Kernels over numbered buffers. Making a plan needs no device.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernel/backend.h"
#include "planner/cut.h"
#include "planner/request.h"

namespace plait::planner {

/// A position in `Plan::buffers`.
using BufferId = std::int32_t;
/// The caller's, if the request has a destination.
inline constexpr BufferId kDestination = 0;

struct Buffer {
  std::int64_t bytes = 0;
  bool is_destination = false;
  ValueId donor = kNone;  // A dead value whose memory it takes over.
};

/// One array of a kernel. It is a value that the request has stored, a buffer of the plan's, or
/// neither, and starts at `offset` plus `scale` times the offset that the value or the buffer turns
/// out to have.
struct Slot {
  ValueId value = kNone;
  BufferId buffer = kNone;
  std::int64_t offset = 0;
  int scale = 1;
};

/// A scalar of a Program: the real or the imaginary part of a constant.
struct ScalarSlot {
  int position;
  ValueId constant;
  int part;
};

struct Launch {
  kernel::AnyKernel kernel;  // It has no addresses until `bind` gives it some.
  std::vector<Slot> slots;
  std::vector<ScalarSlot> scalars;
  std::uint64_t serial = 0;  // Given at its first run. Copies keep it, and so their kernel.
};

/// Reads and placements of one step have equal `pattern`s if each point of the loop writes the
/// position that it alone has read.
using Pattern = std::int32_t;

struct Read {
  ValueId value;
  Pattern pattern = kNone;
};

/// Where a value lies once its step has run.
struct Placement {
  ValueId value;
  BufferId buffer;
  Layout layout;
  Pattern pattern = kNone;
};

/// If a step fails, the steps before it have left a graph that can be planned again.
struct Step {
  std::vector<ValueId> roots;  // What it was scheduled for.
  std::vector<Launch> launches;
  std::vector<Read> reads;
  std::vector<Placement> placements;
  Cut cut = Cut::root;
  bool has_edges = false;  // Whether its launches are the interior of a loop, and then small boxes.
};

/// How to run a plan with all its memory taken beforehand, as a replay needs.
struct Arena {
  static constexpr std::int64_t kAlignment = 256;

  struct Home {
    BufferId owner = kNone;   // The first buffer to have this one's memory.
    bool is_result = false;   // Whether a value in it outlives the plan.
    bool is_apart = false;    // Of an owner: whether a result ends up in its memory.
    std::int64_t offset = 0;  // Of any other owner: where it lies in the arena.
  };

  std::int64_t launches = 0;
  std::int64_t bytes = 0;
  std::vector<Home> homes;         // One for each buffer.
  std::vector<ValueId> arguments;  // The stored values and the constants.

  /// Left to whoever runs the plan.
  struct Notes {
    std::uint64_t serial = 0;
    std::int64_t workspace_bytes = 0;
    std::int64_t bytes_written = 0;
  } notes;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<ValueId> recomputed;  // Those that it leaves pending for the derivatives.
  /// Whether the root's kernel is left out, since it would overwrite what it has yet to read.
  bool overlaps_destination = false;
  std::optional<Arena> arena;
};

/// Gives a kernel the arrays of its launch's slots.
void bind(kernel::AnyKernel& kernel, std::span<const kernel::Origin> arrays);

/// A Contraction's scalars are counted through its formulas in turn.
std::uint64_t& scalar_at(kernel::AnyKernel& kernel, std::size_t position);

}  // namespace plait::planner

// Kernels over numbered buffers. Making a plan needs no device.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernel/backend.h"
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

/// One array of a kernel. It is a stored value, a buffer that is being written, or neither, and
/// starts at `offset` plus `scale` times the offset that the value or the buffer turns out to have.
struct Slot {
  ValueId value = kNone;
  BufferId buffer = kNone;
  std::int64_t offset = 0;
  int scale = 1;
};

/// A scalar of a Program: the real or the imaginary part of a constant.
struct ScalarSlot {
  ValueId constant;
  int part;
};

struct Launch {
  kernel::AnyKernel kernel;  // It has no addresses until `bind` gives it some.
  std::vector<Slot> slots;
  std::vector<ScalarSlot> scalars;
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
  std::vector<Launch> launches;
  std::vector<Read> reads;
  std::vector<Placement> placements;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<ValueId> recomputed;  // Those that it leaves pending for the derivatives.
  /// Whether the root's kernel is left out, since it would overwrite what it has yet to read.
  bool overlaps_destination = false;
};

/// Gives a kernel the arrays of its launch's slots.
void bind(kernel::AnyKernel& kernel, std::span<const kernel::Origin> arrays);

}  // namespace plait::planner

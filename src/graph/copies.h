// Giving values buffers of their own. The device's lock must be held.
#pragma once

#include "base/arithmetic.h"
#include "graph/graph.h"

namespace plait::graph {

/// No value should keep alive a buffer of more than this many times its size. A lower figure would
/// copy more often.
inline constexpr std::int64_t kMaxPinnedRatio = 16;

/// A source up to this size costs less to keep than a kernel does to run.
inline constexpr std::int64_t kSmallSourceBytes = 2 * kKiB;

/// The bytes of the buffer that a node looks into, or will.
std::int64_t source_bytes(const Node& node);

/// A pending copy, even with fusion off.
Ref pending_copy(Node& source);

/// A row-major copy that has been computed.
Ref stored_copy(Node& source);

/// Moves a stored node to a row-major buffer of its own, for all of its handles.
void move_out(Node& node);

/// The same, but a broadcast stays one.
void move_distinct_out(Node& node);

/// The same value, computed now if it would otherwise keep a much larger one alive: an element, a
/// small view, or a pending copy or gather. This one takes the lock itself.
Ref compacted(Ref node);

}  // namespace plait::graph

// Memory that other code reads and writes too. These take the lock themselves.
//
// Such memory is *shared* through one handle, its home: a write to that handle goes to the memory
// itself, and never to a copy. Since the other side may write whenever plait is not running,
// nothing may stay pending on it, or look into it, once the call that read it has returned.
#pragma once

#include "graph/graph.h"

namespace plait::graph {

inline bool is_shared(const Ref& handle) {
  return handle->home.load(std::memory_order_relaxed) == &handle;
}

/// Whether it is such memory's home, or a view of that.
inline bool is_in_shared_memory(const Ref& node) {
  const Lock lock(node);
  return node->storage != nullptr && node->storage->sharers > 0;
}

/// Makes `home`, which is stored, row-major and must not move, the home of its memory. It is so
/// until each such call has been matched by `stop_sharing`, with any node on that memory.
void start_sharing(Ref& home);
void stop_sharing(const Ref& node) noexcept;

/// Finishes or copies all that depends on the memory that `node` looks into, but for leases and its
/// home. What there is no room for throws when it is read.
void finish_readers(const Ref& node) noexcept;

/// The same, before a write to `home`. It throws instead, and then nothing is lost.
void finish_readers_before_write(Ref& home);

}  // namespace plait::graph

// When a node's memory may be read or written on the spot. The device's lock must be held for all
// but the first two.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/evaluator.h"
#include "graph/fingerprint.h"

namespace plait::graph {

inline bool is_on_host(const Node& node) { return node.graph->context().properties().is_host; }

inline bool is_accessible(const Node& node) {
  return is_on_host(node) && !FingerprintScope::is_open();
}

inline DirectEvaluator& direct_of(const Node& node) { return node.graph->evaluator().direct; }

inline std::byte* address_of(const Node& stored, std::int64_t offset) {
  return static_cast<std::byte*>(stored.storage->memory()) + offset * itemsize(stored.dtype);
}

/// Whether a stored node is row-major in plait's own memory, with one handle and no pending reader
/// other than `ending_uses` of them.
inline bool is_writable(const Node& target, int ending_uses = 0) {
  // A write looks at every view of its buffer. With more, the general way moves them out.
  constexpr int kMaxViews = 32;
  if (target.handles > 1 || target.uses > ending_uses) return false;
  const Storage& storage = *target.storage;
  return !storage.buffer.is_borrowed() && storage.sharers == 0 && storage.node_count <= kMaxViews &&
         is_row_major(target.layout);
}

/// Whether it is stored, if need be by this call. A constant that others hold stays one for them.
inline bool try_materialise(Node& target) {
  return !target.is_pending() || (target.handles == 1 && direct_of(target).try_store(target));
}

inline void note_write(Node& target) {
  if (is_on_host(target)) target.storage->packed.reset();
  mix_fingerprint(target, target.serial);
}

}  // namespace plait::graph

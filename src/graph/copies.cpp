#include "graph/copies.h"

#include <algorithm>
#include <utility>

#include "graph/evaluate.h"
#include "graph/record.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

/// On the host that takes no kernel.
Ref copied_element(const Node& element) {
  Ref copy = unwritten(*element.graph, element.dtype, element.shape());
  copy->fingerprint = element.fingerprint;
  const std::span bytes(static_cast<std::byte*>(copy->storage->memory()), element.bytes());
  element.graph->context().download(bytes, element.storage->memory(),
                                    element.layout.offset * element.bytes());
  return copy;
}

}  // namespace

std::int64_t source_bytes(const Node& node) {
  if (node.kind == Kind::stored) return node.storage->buffer.bytes();
  if (node.kind == Kind::gather && node.input(0).is_pending())
    return std::max(node.input(0).bytes(), source_bytes(node.input(0)));
  const bool picks =
      node.kind == Kind::view || node.kind == Kind::copy || node.kind == Kind::gather;
  if (picks) return source_bytes(node.input(0));
  return planner::is_expanding(node) ? 0 : node.bytes();
}

Ref pending_copy(Node& source) {
  Ref node = source.graph->make(Kind::copy, source.dtype, source.shape());
  node->checks = source.checks;
  node->fingerprint = source.fingerprint;
  Graph::add_input(*node, source);
  return node;
}

Ref stored_copy(Node& source) {
  Ref node = pending_copy(source);
  evaluate(*node);
  return node;
}

void move_out(Node& node) {
  const Ref fresh = stored_copy(node);
  node.graph->store(node, *fresh->storage, fresh->layout);
}

void move_distinct_out(Node& node) {
  Graph& graph = *node.graph;
  const Ref distinct = stored_copy(*distinct_view(graph.hold(node)));
  graph.store(node, *distinct->storage, broadcast_layout(distinct->layout, node.shape()));
}

Ref compacted(Ref node) {
  const Lock lock(node);
  const std::int64_t pinned = source_bytes(*node);
  if (pinned <= kSmallSourceBytes || pinned / kMaxPinnedRatio <= node->bytes()) return node;
  if (node->kind == Kind::copy || node->kind == Kind::gather) {
    evaluate(*node);
    return node;
  }
  const bool is_on_host = node->kind == Kind::stored && node->graph->context().properties().is_host;
  return is_on_host && node->size == 1 ? copied_element(*node) : stored_copy(*node);
}

}  // namespace plait::graph

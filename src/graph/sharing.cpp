#include "graph/sharing.h"

#include <exception>
#include <utility>
#include <vector>

#include "base/interrupt.h"
#include "graph/copies.h"
#include "graph/evaluate.h"
#include "graph/pending_limits.h"
#include "graph/transfer.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

bool may_move(const Node& node) { return !node.leased && node.home == nullptr; }

std::vector<Node*> movable_nodes(Storage& storage) {
  std::vector<Node*> nodes;
  for (Node& node : storage.nodes) {
    if (may_move(node)) nodes.push_back(&node);
  }
  return nodes;
}

void vacate(Storage& storage) {
  std::vector<Node*> unheld = movable_nodes(storage);
  std::erase_if(unheld, [](const Node* node) { return node->is_held(); });
  std::vector<Node*> readers = held_readers(unheld, nullptr);
  // For these a copy of what they read is cheaper.
  std::erase_if(readers, [&](const Node* node) {
    return node->bytes() > storage.buffer.bytes() || planner::is_expanding(*node);
  });
  evaluate(readers);
  for (Node* node : movable_nodes(storage)) move_distinct_out(*node);
}

}  // namespace

void start_sharing(Ref& home) {
  const Lock lock(home);
  ++home->storage->sharers;
  home->home = &home;
}

void stop_sharing(const Ref& node) noexcept {
  const Lock lock(node);
  if (--node->storage->sharers > 0) return;
  for (Node& each : node->storage->nodes) each.home = nullptr;
}

void finish_readers(const Ref& node) noexcept {
  Graph& graph = *node->graph;
  const Lock lock(graph);
  const detail::InterruptScope uninterrupted(nullptr);
  Storage& storage = *node->storage;
  try {
    vacate(storage);
  } catch (const std::exception&) {
    for (auto each = storage.nodes.begin(); each != storage.nodes.end();) {
      Node& stranded = *each;
      ++each;
      if (may_move(stranded)) graph.store(stranded, graph.lost_storage(), stranded.layout);
    }
  }
}

void finish_readers_before_write(Ref& home) {
  const Lock lock(home);
  if (home->handles > 1) {
    // The other handles keep the old node, which moves out like any other.
    Ref fresh = alias_of(home);
    home->home = nullptr;
    fresh->home = &home;
    home = std::move(fresh);
  }
  vacate(*home->storage);
}

}  // namespace plait::graph

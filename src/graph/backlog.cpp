#include "graph/backlog.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "graph/costs.h"
#include "graph/scheduler.h"
#include "plait/error.h"

namespace plait::graph {
namespace {

/// Pending operations behind a node. From the first figure on it is evaluated if it looks like one
/// that was before, and at the second in any case. So a loop is cut at the same point of its body
/// each time, and needs one kernel rather than one for each point.
constexpr int kLongBacklog = 128;
constexpr int kMaxBacklog = 192;

/// Orphans are tolerated while they are few or small. Running their readers early loses fusion.
constexpr int kManyOrphans = 16;
constexpr std::int64_t kSmallOrphanBytes = 32 * kMiB;
constexpr int kShareOfMemory = 8;

int weight_of(const Node& node) { return std::max(node.backlog.depth, node.backlog.count); }

/// A backlog is noted when a node is recorded, and goes stale as what is behind it gets stored. So
/// before it is acted on, it is counted again.
bool still_weighs(Node& node, int limit) {
  if (weight_of(node) < limit) return false;
  const std::uint64_t walk = node.graph->begin_walk();
  std::vector<const Node*> found{&node};
  std::uint16_t count = 0;
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (found[next]->kind != Kind::view && ++count >= limit) return true;
    for (const Edge& edge : found[next]->inputs()) {
      Node& input = *edge.source;
      if (input.arity > 0 && std::exchange(input.mark.walk, walk) != walk) found.push_back(&input);
    }
  }
  node.backlog.depth = std::min(node.backlog.depth, count);
  node.backlog.count = std::min(node.backlog.count, count);
  return false;
}

/// The held nodes pending on `sources`. The walk goes on past one only if `passes` says so.
template <class Passes>
std::vector<Node*> find_readers(std::span<Node* const> sources, const Node* except, Passes passes) {
  std::vector<Node*> held;
  if (std::ranges::all_of(sources, [](const Node* node) { return node->readers.empty(); }))
    return held;
  const std::uint64_t walk = sources.front()->graph->begin_walk();
  std::vector<Node*> open(sources.begin(), sources.end());
  while (!open.empty()) {
    const Node& node = *open.back();
    open.pop_back();
    for (const Edge& edge : node.readers) {
      Node& reader = *edge.reader;
      if (&reader == except || std::exchange(reader.mark.walk, walk) == walk) continue;
      if (reader.is_held()) held.push_back(&reader);
      if (!reader.is_held() || passes(reader)) open.push_back(&reader);
    }
  }
  return held;
}

bool has_too_many_orphans(const Graph& graph) {
  if (graph.orphan_bytes() <= kSmallOrphanBytes) return false;
  return graph.orphan_count() > kManyOrphans ||
         graph.orphan_bytes() > graph.context().properties().memory / kShareOfMemory;
}

}  // namespace

void limit_backlog(Node& node) {
  Node::Backlog& backlog = node.backlog;
  for (const Edge& edge : node.inputs()) {
    Node& input = *edge.source;
    // Should the cut come after a broadcast, it would store the larger value.
    if (input.size < node.size && still_weighs(input, kLongBacklog / 2)) evaluate(input);
    if (input.backlog.depth > backlog.depth) {
      backlog.depth = input.backlog.depth;
      backlog.last_ops = input.backlog.last_ops;
    }
    if (input.uses == 1) backlog.count += input.backlog.count;
  }
  ++backlog.depth;
  ++backlog.count;
  backlog.last_ops = backlog.last_ops << 8 | static_cast<std::uint8_t>(node.op);

  Graph& graph = *node.graph;
  if (weight_of(node) >= kLongBacklog && !is_expanding(node)) {
    const bool seen = std::ranges::count(graph.recent_cuts, backlog.last_ops) > 0;
    const bool is_due = still_weighs(node, seen ? kLongBacklog : kMaxBacklog);
    if (is_due && !seen) {
      std::ranges::rotate(graph.recent_cuts, graph.recent_cuts.end() - 1);
      graph.recent_cuts.front() = backlog.last_ops;
    }
    if (is_due) evaluate(node);
  }
  relieve_memory(graph);
}

void relieve_memory(Graph& graph) {
  if (!has_too_many_orphans(graph)) return;
  // The newer half is likely part of a formula that is still being recorded.
  std::vector<Storage*> oldest;
  int newer = graph.orphan_count() / 2;
  for (Storage& storage : graph.orphans()) {
    if (newer-- <= 0) oldest.push_back(&storage);
  }
  std::vector<Node*> sources;
  for (Storage* storage : oldest) {
    graph.forget_orphan(*storage);
    for (Node& node : storage->nodes) sources.push_back(&node);
  }
  std::vector<Node*> readers = find_readers(sources, nullptr, [](const Node&) { return true; });
  // Storing these would free nothing.
  std::erase_if(readers,
                [](const Node* node) { return node->is_recomputed || is_expanding(*node); });
  try {
    evaluate(readers);
  } catch (const Error&) {
    return;  // The readers stay pending, and fail when someone who wants them asks.
  }
}

std::vector<Node*> held_readers(std::span<Node* const> sources, const Node* except) {
  return find_readers(sources, except, [](const Node&) { return false; });
}

}  // namespace plait::graph

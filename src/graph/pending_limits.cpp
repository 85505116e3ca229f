#include "graph/pending_limits.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "graph/evaluate.h"
#include "graph/pairs.h"
#include "graph/reporter.h"
#include "plait/error.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

/// Pending operations behind a node. From the first figure on it is evaluated if it looks like one
/// that was before, and at the second in any case. So a loop is cut at the same point of its body
/// each time, and needs one kernel rather than one for each point.
constexpr int kManyPendingOps = 128;
constexpr int kMaxPendingOps = 192;

/// Unreferenced buffers are tolerated while they are few or small. Running their readers early
/// loses fusion.
constexpr int kManyUnreferenced = 16;
constexpr std::int64_t kFewUnreferencedBytes = 32 * kMiB;
constexpr int kShareOfMemory = 8;

void cut_chain_at(Node& node) {
  const Occasion occasion("a long chain of pending operations is cut there");
  evaluate(node);
}

int pending_count(const Node& node) { return std::max(node.pending.depth, node.pending.count); }

/// The count is noted when a node is recorded, and goes stale as what is behind it gets stored. So
/// before it is acted on, it is counted again.
bool pending_ops_exceed(Node& node, int limit) {
  if (pending_count(node) < limit) return false;
  start_queue(*node.graph);  // Its kernels store much in passing.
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
  node.pending.depth = std::min(node.pending.depth, count);
  node.pending.count = std::min(node.pending.count, count);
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

bool has_too_many_unreferenced(const Graph& graph) {
  if (graph.unreferenced_bytes() <= kFewUnreferencedBytes) return false;
  return graph.unreferenced_count() > kManyUnreferenced ||
         graph.unreferenced_bytes() > graph.context().properties().memory / kShareOfMemory;
}

}  // namespace

void limit_pending_ops(Node& node) {
  Node::Ancestry& pending = node.pending;
  for (const Edge& edge : node.inputs()) {
    Node& input = *edge.source;
    // Should the cut come after a broadcast, it would store the larger value.
    const bool is_broadcast = input.size < node.size && node.kind != Kind::concat;
    if (is_broadcast && pending_ops_exceed(input, kManyPendingOps / 2)) cut_chain_at(input);
    if (input.pending.depth > pending.depth) {
      pending.depth = input.pending.depth;
      pending.last_ops = input.pending.last_ops;
    }
    // A cut among a concat's pieces would part them from the work that they share.
    if (node.kind == Kind::concat) {
      pending.count = std::max(pending.count, input.pending.count);
    } else if (input.uses == 1) {
      pending.count += input.pending.count;
    }
  }
  ++pending.depth;
  ++pending.count;
  pending.last_ops = pending.last_ops << 8 | static_cast<std::uint8_t>(node.op);

  Graph& graph = *node.graph;
  if (pending_count(node) >= kManyPendingOps && !planner::is_expanding(node)) {
    const bool seen = std::ranges::count(graph.recent_cuts, pending.last_ops) > 0;
    const bool is_due = pending_ops_exceed(node, seen ? kManyPendingOps : kMaxPendingOps);
    if (is_due && !seen) {
      std::ranges::rotate(graph.recent_cuts, graph.recent_cuts.end() - 1);
      graph.recent_cuts.front() = pending.last_ops;
    }
    if (is_due) cut_chain_at(node);
  }
  relieve_memory(graph);
}

void relieve_memory(Graph& graph) {
  if (!has_too_many_unreferenced(graph)) return;
  start_queue(graph);  // Queued work must run in any case, and may free enough.
  if (!has_too_many_unreferenced(graph)) return;
  // The newer half is likely part of a formula that is still being recorded.
  std::vector<Storage*> oldest;
  int newer = graph.unreferenced_count() / 2;
  for (Storage& storage : graph.unreferenced_buffers()) {
    if (newer-- <= 0) oldest.push_back(&storage);
  }
  std::vector<Node*> sources;
  for (Storage* storage : oldest) {
    graph.forget_unreferenced(*storage);
    for (Node& node : storage->nodes) sources.push_back(&node);
  }
  std::vector<Node*> readers = find_readers(sources, nullptr, [](const Node&) { return true; });
  // Storing these would free nothing.
  std::erase_if(readers, [](const Node* node) {
    return node->is_recomputed || is_pairwise(*node) || planner::is_expanding(*node);
  });
  try {
    const Occasion occasion("it kept much memory alive while it was pending");
    evaluate(readers);
  } catch (const Error&) {
    return;  // The readers stay pending, and fail when someone who wants them asks.
  }
}

std::vector<Node*> held_readers(std::span<Node* const> sources, const Node* except) {
  return find_readers(sources, except, [](const Node&) { return false; });
}

}  // namespace plait::graph

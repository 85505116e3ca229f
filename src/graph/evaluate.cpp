#include "graph/evaluate.h"

#include <algorithm>
#include <utility>

#include "graph/anomalies.h"
#include "graph/evaluator.h"
#include "graph/reporter.h"
#include "plait/error.h"
#include "runtime/counters.h"

namespace plait::graph {
namespace {

/// Bounds the size of a plan, and the time before its first kernel starts.
constexpr std::size_t kMaxRoots = 192;

bool plan_and_run(std::span<Node* const> roots, const Destination* destination,
                  Node* next = nullptr) {
  auto& [capture, plans, runner, replayer, direct, mirrors, provenance] =
      roots.front()->graph->evaluator();
  mirrors.flush();
  capture.describe(roots, destination, next);
  const auto [plan, is_new] = plans.find(capture.request);
  if (is_new) {
    ++runtime::counters().plans_made;
    runner.prepare(plan, capture.nodes, destination);
  }
  for (const planner::ValueId id : plan.recomputed) capture.nodes[id]->is_recomputed = true;
  if (!replayer.try_run(plan, capture.nodes)) runner.run(plan, capture.nodes, destination);
  return !plan.overlaps_destination;
}

/// Runs the queue in one plan with `wanted`. What fails stays pending, for whoever asks for it.
void try_with_queue(Graph& graph, std::span<Node* const> wanted, Node* next = nullptr) {
  std::vector<Node*> roots;
  for (Node& node : graph.queue()) roots.push_back(&node);
  std::ranges::reverse(roots);
  for (Node* node : wanted) {
    if (!Graph::is_queued(*node)) roots.push_back(node);
  }
  graph.clear_queue();
  try {
    plan_and_run(roots, nullptr, next);
  } catch (const Error&) {
    return;
  }
}

void evaluate_pending(std::span<Node*> roots) {
  Graph& graph = *roots.front()->graph;
  if (!graph.queue().empty()) {
    try_with_queue(graph, roots);
    const auto is_stored = [](const Node* node) { return !node->is_pending(); };
    roots = {roots.begin(), std::ranges::remove_if(roots, is_stored).begin()};
  }
  if (!roots.empty()) plan_and_run(roots, nullptr);
}

}  // namespace

void evaluate(std::span<Node* const> nodes) {
  if (nodes.size() == 1) {
    evaluate(*nodes.front());
    return;
  }
  // Earlier nodes tend to be behind later ones, whose kernels then store them in passing. A call's
  // kernel stores nothing in passing.
  std::vector<Node*> in_turn(nodes.begin(), nodes.end());
  std::ranges::sort(in_turn, {},
                    [](const Node* node) { return std::pair(is_call(node->kind), ~node->serial); });
  in_turn.erase(std::ranges::unique(in_turn).begin(), in_turn.end());
  for (auto next = in_turn.begin(); next != in_turn.end();) {
    std::size_t count = 0;
    for (; next != in_turn.end() && count < kMaxRoots; ++next) {
      if ((*next)->is_pending()) in_turn[count++] = *next;
    }
    if (count > 0) evaluate_pending(std::span(in_turn).first(count));
  }
}

void evaluate(Node& node) {
  if (runtime::is_detecting()) {
    evaluate_and_inspect(node);
    return;
  }
  Node* root = &node;
  Evaluator& evaluator = node.graph->evaluator();
  evaluator.mirrors.flush();
  if (!evaluator.direct.try_store(node)) evaluate_pending({&root, 1});
}

bool evaluate_into(Node& node, Storage& storage, const Layout& layout) {
  start_queue(*node.graph);
  Node* root = &node;
  const Destination destination{&storage, &layout};
  if (!node.is_pending()) return false;
  const auto write = [&] { return plan_and_run({&root, 1}, &destination); };
  return runtime::is_detecting() ? write_and_inspect(node, storage, write) : write();
}

void start_queue(Graph& graph, Node* next) {
  if (graph.queue().empty()) return;
  const Occasion occasion("queued work had to start before more could join it");
  try_with_queue(graph, {}, next);
}

void start_all_queues() {
  Graph::for_each([](Graph& graph) {
    const Lock lock(graph);
    start_queue(graph);
  });
}

}  // namespace plait::graph

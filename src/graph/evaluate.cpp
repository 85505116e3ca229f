#include "graph/evaluate.h"

#include <algorithm>
#include <utility>

#include "runtime/counters.h"

namespace plait::graph {
namespace {

/// Bounds the size of a plan, and the time before its first kernel starts.
constexpr std::size_t kMaxRoots = 192;

bool plan_and_run(std::span<Node* const> roots, const Destination* destination) {
  auto& [capture, plans, runner] = roots.front()->graph->evaluator();
  capture.describe(roots, destination);
  const auto [plan, is_new] = plans.find(capture.request);
  if (is_new) ++runtime::counters().plans_made;
  runner.run(plan, capture.nodes, destination);
  return !plan.overlaps_destination;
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
    if (count > 0) plan_and_run(std::span(in_turn).first(count), nullptr);
  }
}

void evaluate(Node& node) {
  Node* root = &node;
  if (node.is_pending()) plan_and_run({&root, 1}, nullptr);
}

bool evaluate_into(Node& node, Storage& storage, const Layout& layout) {
  Node* root = &node;
  const Destination destination{&storage, &layout};
  return node.is_pending() && plan_and_run({&root, 1}, &destination);
}

std::vector<kernel::AnyKernel> planned_kernels(Node& node) {
  std::vector<kernel::AnyKernel> kernels;
  Node* root = &node;
  Capture capture;
  capture.describe({&root, 1}, nullptr);
  for (planner::Step& step : planner::Planner().plan(capture.request).steps) {
    for (planner::Launch& launch : step.launches) kernels.push_back(std::move(launch.kernel));
  }
  return kernels;
}

}  // namespace plait::graph

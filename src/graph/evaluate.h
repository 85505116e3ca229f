// Turns pending nodes into stored ones: captures what is behind them, finds a plan for that, and
// runs it. The device's lock must be held.
#pragma once

#include <span>
#include <vector>

#include "graph/capture.h"
#include "graph/graph.h"
#include "graph/runner.h"
#include "planner/plan_cache.h"

namespace plait::graph {

/// What a graph keeps between evaluations.
struct Evaluator {
  explicit Evaluator(Graph& graph) : runner(graph) {}

  Capture capture;
  planner::PlanCache plans;
  Runner runner;
};

/// The nodes are of one device. On a failure, those not yet stored stay pending and can be retried.
void evaluate(std::span<Node* const> nodes);
void evaluate(Node& node);

/// Stores a pending node, which no view is pending on, at `layout` in `storage`. Returns false,
/// with nothing written there, if its kernel would overwrite what it has yet to read.
bool evaluate_into(Node& node, Storage& storage, const Layout& layout);

/// The kernels that evaluating the node would run, with no addresses.
std::vector<kernel::AnyKernel> planned_kernels(Node& node);

}  // namespace plait::graph

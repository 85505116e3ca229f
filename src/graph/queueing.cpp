#include "graph/queueing.h"

#include <algorithm>

#include "graph/evaluate.h"
#include "graph/pairs.h"
#include "plait/settings.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

/// The queue starts once it holds this many operations, which is a few milliseconds of a GPU's
/// time and a tenth of a second of a CPU's, or once so many nodes have been recorded. Longer plans
/// have more to fuse, to compile side by side and to replay, and keep a GPU waiting longer for
/// their first kernel.
constexpr double kMaxQueuedHostWork = 0x1p34;
constexpr double kMaxQueuedGpuWork = 0x1p40;
constexpr double kOperationsPerByte = 16;
constexpr std::uint64_t kMaxNodesAfterQueued = 384;
constexpr int kMaxQueued = 64;

/// A result of over this share of the memory is made at once, so that its call throws if it is too
/// large.
constexpr int kLargeShare = 64;

}  // namespace

void queue_call(Node& call, double operations) {
  Graph& graph = *call.graph;
  const kernel::Properties& device = graph.context().properties();
  std::int64_t bytes = call.bytes();
  bool is_due =
      !fusion_enabled() || bytes > std::min(device.memory / kLargeShare, device.max_allocation);
  for (const Edge& edge : call.inputs()) {
    const Node& input = *edge.source;
    if (is_pairwise(input)) continue;
    bytes += (input.is_pending() ? input.size : planner::distinct_elements(input)) *
             itemsize(input.dtype);
    if (input.home == nullptr) continue;
    graph.context().backend().follow_other_streams();
    is_due = true;
  }
  // The newest call stays, since its epilogue has yet to be recorded. A sum over pairs may share a
  // kernel with the one before it, which then has to stay too.
  const Graph::QueueTotals& totals = graph.queue_totals();
  const auto* sum = std::get_if<planner::Attend>(call.call.get());
  const bool may_have_partner = sum != nullptr && !sum->normalises;
  const int slack = may_have_partner ? 2 : 1;
  if (totals.count >= slack * kMaxQueued ||
      call.serial - totals.first_serial >= slack * kMaxNodesAfterQueued ||
      (!may_have_partner &&
       totals.work >= (device.is_host ? kMaxQueuedHostWork : kMaxQueuedGpuWork))) {
    start_queue(graph, &call);
  }
  graph.enqueue(call, operations + kOperationsPerByte * static_cast<double>(bytes));
  if (is_due) evaluate(call);
}

void evaluate_soon(Node& given) {
  Node& node = all_examples(given);
  Graph& graph = *node.graph;
  const Lock lock(graph);
  if (!node.is_pending() || Graph::is_queued(node)) return;
  graph.enqueue(node, 0);
  if (graph.queue_totals().count > kMaxQueued) start_queue(graph);
}

}  // namespace plait::graph

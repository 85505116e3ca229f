#include "plait/evaluation.h"

#include <algorithm>
#include <vector>

#include "graph/check.h"
#include "graph/evaluate.h"
#include "runtime/registry.h"
#include "tensor/access.h"

namespace plait {
namespace {

/// Calls `each(graph, nodes)` for every device that the tensors are on.
template <class Each>
void by_device(std::span<const Tensor> tensors, const Each& each) {
  if (tensors.size() == 1) {
    graph::Node* node = &graph::all_examples(*node_of(tensors.front()));
    each(*node->graph, std::span(&node, 1));
    return;
  }
  std::vector<graph::Node*> nodes;
  nodes.reserve(tensors.size());
  for (const Tensor& x : tensors) nodes.push_back(&graph::all_examples(*node_of(x)));
  for (std::span rest(nodes); !rest.empty();) {
    graph::Graph& graph = *rest.front()->graph;
    const auto others =
        std::ranges::partition(rest, [&](auto* node) { return node->graph == &graph; });
    each(graph, std::span(rest.begin(), others.begin()));
    rest = others;
  }
}

}  // namespace

void eval(std::span<const Tensor> tensors) {
  by_device(tensors, [](graph::Graph& graph, std::span<graph::Node*> nodes) {
    const graph::Lock lock(graph);
    graph::evaluate(nodes);
  });
}

void synchronize(std::span<const Tensor> tensors) {
  eval(tensors);
  // Fetching a check's result waits for the device anyway, so this order waits once.
  for (const Tensor& x : tensors) graph::verify_checks(node_of(x));
  by_device(tensors, [](graph::Graph& graph, std::span<graph::Node*> /*nodes*/) {
    graph.context().backend().synchronize();
  });
}

void synchronize() {
  graph::start_all_queues();
  runtime::synchronize_devices();
}

}  // namespace plait

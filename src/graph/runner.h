#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/binder.h"
#include "graph/capture.h"
#include "graph/graph.h"
#include "planner/plan.h"
#include "runtime/observer.h"

namespace plait::graph {

/// Carries out plans. Each step's results are stored in their nodes as soon as it has been
/// launched, which frees the buffers that nothing reads any more. So a failure loses nothing: what
/// is not yet stored stays pending. The device's lock must be held.
class Runner {
 public:
  explicit Runner(Graph& graph) : graph_(graph) {}

  /// `nodes` and `destination` are those that the plan's request was captured from.
  void run(planner::Plan& plan, std::span<Node* const> nodes, const Destination* destination);

  /// Has a GPU compile the kernels of a new plan side by side.
  void prepare(planner::Plan& plan, std::span<Node* const> nodes, const Destination* destination);

 private:
  struct Buffer {
    Storage* storage = nullptr;
    std::unique_ptr<Storage> unowned;  // A new one, until a node is stored in it.
    std::int64_t offset = 0;
  };

  void launch(planner::Step& step, const runtime::Activity* activity);
  Buffer& open(planner::BufferId id);
  void note_writer(const planner::Step& step, std::uint64_t number);
  void commit(const planner::Step& step) noexcept;

  Graph& graph_;
  const planner::Plan* plan_ = nullptr;
  std::span<Node* const> nodes_;
  std::vector<Buffer> buffers_;
  Binder binder_;
};

}  // namespace plait::graph

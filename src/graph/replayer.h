#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/recent_hashes.h"
#include "graph/binder.h"
#include "graph/graph.h"

namespace plait::graph {

/// Runs a plan as a whole, in its arena, so that a GPU can record its launches and replay them. No
/// input is overwritten and no node changes until all have been queued, so a failure loses nothing.
/// The device's lock must be held.
class Replayer {
 public:
  explicit Replayer(Graph& graph) : graph_(graph) {}

  /// False, with nothing done, unless the plan has an arena, there is room for it, and it has
  /// lately been run on the same memory with the same scalars.
  bool try_run(planner::Plan& plan, std::span<Node* const> nodes);

 private:
  struct Memory {
    runtime::Buffer arena;  // The kernels' workspace follows the plan's temporaries.
    std::vector<std::unique_ptr<Storage>> apart;  // By BufferId, until nodes are stored there.
  };

  bool has_come_before(planner::Arena& arena, std::span<Node* const> nodes);
  Memory allocate(const planner::Plan& plan, const planner::Arena& arena);
  void launch_all(planner::Plan& plan, planner::Arena& arena, std::span<Node* const> nodes,
                  const Memory& memory);
  void commit(const planner::Plan& plan, const planner::Arena& arena, std::span<Node* const> nodes,
              Memory& memory) noexcept;

  Graph& graph_;
  Binder binder_;
  kernel::Key key_;
  RecentHashes seen_;
  std::uint64_t serial_ = 0;
  std::vector<Storage*> storages_;  // By BufferId.
};

}  // namespace plait::graph

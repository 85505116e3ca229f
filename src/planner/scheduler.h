#pragma once

#include <optional>
#include <span>
#include <vector>

#include "planner/dataflow.h"
#include "planner/plan.h"
#include "planner/program_step.h"

namespace plait::planner {

/// The pass that cuts the pending values into kernels, and puts those in order.
class Scheduler {
 public:
  explicit Scheduler(Dataflow& flow) : flow_(flow), programs_(flow) {}

  /// Each result gets a buffer of its own. The flow is left as the graph will be once the plan has
  /// run.
  Plan schedule();

 private:
  void store_group();
  void advance(std::span<Node* const> nodes, const std::optional<Layout>& destination);
  void advance_call(Node& call);
  void advance_concat(Node& concat);
  bool try_targets();
  void add(Step step);
  BufferId add_buffer(const Buffer& buffer);
  void wait_for(Node& node);

  Dataflow& flow_;
  ProgramSteps programs_;
  Plan plan_;
  std::vector<Node*> roots_;
  std::vector<Node*> group_;    // The roots that are being stored.
  std::vector<Node*> waiting_;  // What must be stored before them, the last first.
  std::vector<Target> targets_;
};

}  // namespace plait::planner

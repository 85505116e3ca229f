#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "planner/attention_step.h"
#include "planner/dataflow.h"
#include "planner/plan.h"
#include "planner/product_step.h"
#include "planner/program_step.h"

namespace plait::planner {

/// The pass that cuts the pending values into kernels, and puts those in order.
class Scheduler {
 public:
  explicit Scheduler(Dataflow& flow)
      : flow_(flow), programs_(flow), products_(flow), attentions_(flow) {}

  /// Each result gets a buffer of its own. The flow is left as the graph will be once the plan has
  /// run.
  Plan schedule();

  /// Takes the steps of an earlier plan in turn. Those that no changed layout reaches are copied,
  /// and the others have their kernels written again. Fails if one then stores other values.
  std::optional<Plan> refit(const Request& earlier, const Plan& plan);

 private:
  void begin_plan();
  Plan finish_plan();
  void repeat(Step step, const Plan& earlier, std::span<BufferId> renumbered);
  void store_group();
  void advance(std::span<Node* const> nodes, const std::optional<Layout>& destination);
  void advance_call(Node& call);
  void advance_attention(Node& call);
  void advance_product(Node& product);
  void advance_piece(Node& product, const std::array<Node*, 2>& operands, Node& concat);
  void advance_concat(Node& concat);
  bool try_targets(std::span<Node* const> roots);
  void add(Step step, std::span<Node* const> roots);
  BufferId add_buffer(const Buffer& buffer);
  void wait_for(Node& node, Cut why);
  Cut cut_of(const Step& step);

  Dataflow& flow_;
  ProgramSteps programs_;
  ProductSteps products_;
  AttentionSteps attentions_;
  Plan plan_;
  std::vector<Node*> roots_;
  std::vector<Node*> group_;    // The roots that are being stored.
  std::vector<Node*> waiting_;  // What must be stored before them, the last first.
  std::vector<Target> targets_;
};

}  // namespace plait::planner

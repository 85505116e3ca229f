// A plan's steps in the user's terms, for profiles and explanations. The device's lock must be
// held.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "planner/plan.h"
#include "runtime/observer.h"

namespace plait::graph {

/// As in "exp", "matmul" or "svd". Empty for a node that only holds values or moves them.
std::string_view name_of(const Node& node);

/// While it lives, this is why the thread evaluates. It is a literal that follows "ends because".
class [[nodiscard]] Occasion : Pinned {
 public:
  explicit Occasion(std::string_view reason);
  ~Occasion();

 private:
  std::string_view outer_;
};

/// One for each step, without what its launches and their running add. `nodes` are those that the
/// plan's request was captured from, and none of it has run.
std::vector<runtime::Activity> activities_of(const planner::Plan& plan,
                                             std::span<Node* const> nodes);

/// One for each kernel that evaluating the node would run.
std::vector<runtime::Activity> planned_activities(Node& node);

}  // namespace plait::graph

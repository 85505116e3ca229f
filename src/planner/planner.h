#pragma once

#include <optional>

#include "planner/dataflow.h"
#include "planner/plan.h"
#include "planner/scheduler.h"

namespace plait::planner {

/// Runs the passes. A plan is a function of the arguments alone: all that a planner keeps from one
/// to the next is the capacity of its working memory.
class Planner {
 public:
  Plan plan(const Request& request);

  /// The same from the `plan` of an `earlier` request of the same structure, if its schedule fits.
  std::optional<Plan> refit(const Request& request, const Request& earlier, const Plan& plan);

 private:
  Plan finish(Plan plan);

  Dataflow flow_;
  Scheduler scheduler_{flow_};
};

}  // namespace plait::planner

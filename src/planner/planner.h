#pragma once

#include "planner/dataflow.h"
#include "planner/plan.h"
#include "planner/scheduler.h"

namespace plait::planner {

/// Runs the passes. A plan is a function of its request alone: all that a planner keeps from one to
/// the next is the capacity of its working memory.
class Planner {
 public:
  Plan plan(const Request& request);

 private:
  Dataflow flow_;
  Scheduler scheduler_{flow_};
};

}  // namespace plait::planner

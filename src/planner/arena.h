#pragma once

#include "planner/dataflow.h"
#include "planner/plan.h"

namespace plait::planner {

/// The pass that gives a plan an Arena, if its device replays and its kernels are many and small.
void plan_arena(const Dataflow& flow, Plan& plan);

}  // namespace plait::planner

#pragma once

#include "planner/dataflow.h"
#include "planner/plan.h"

namespace plait::planner {

/// The pass that reuses memory: a Program's output takes over the buffer of an input that dies with
/// the kernel, if the two lie alike. `flow` is as scheduling has left it.
void donate_buffers(const Dataflow& flow, Plan& plan);

}  // namespace plait::planner

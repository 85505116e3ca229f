#pragma once

#include "planner/dataflow.h"
#include "planner/plan.h"

namespace plait::planner {

/// The step for any call but a product, once its inputs are stored. Its results' buffers are added
/// to `buffers`.
Step lower_call(const Dataflow& flow, const Node& call, std::vector<Buffer>& buffers);

}  // namespace plait::planner

// Which of the values that are to be stored share a kernel.
#pragma once

#include <span>
#include <vector>

#include "planner/dataflow.h"

namespace plait::planner {

/// The first of `nodes`, and those of the same shape that share work or loads with it: at most
/// `most` in all, and no more than leave the kernel room for its loads.
std::vector<Node*> group_with_first(Dataflow& flow, std::span<Node* const> nodes, int most);

}  // namespace plait::planner

// Which of the values that are to be stored share a kernel.
#pragma once

#include <span>
#include <vector>

#include "planner/dataflow.h"

namespace plait::planner {

/// The first of `nodes`, and those of the same shape that share work or loads with it: at most
/// `most` in all, and no more than leave the kernel room for its loads. None comes after a
/// call, whose inputs would have to live longer.
std::vector<Node*> group_with_first(Dataflow& flow, std::span<Node* const> nodes, int most);

/// Adds to a group of small values those of `nodes` that have the shape and the formula of its
/// first, as an optimizer's updates do, so that they share a launch. Others would need a kernel of
/// their own compiled for each combination.
void add_lookalikes(Dataflow& flow, std::span<Node* const> nodes, std::vector<Node*>& group);

}  // namespace plait::planner

#pragma once

#include <vector>

#include "graph/graph.h"

namespace plait::graph {

/// Each kernel that evaluating the node would run. Nothing is changed.
std::vector<kernel::AnyKernel> dry_run(const Ref& node);

}  // namespace plait::graph

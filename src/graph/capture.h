// The pending part of the graph, as the planner takes it. The device's lock must be held.
#pragma once

#include <span>
#include <vector>

#include "graph/node.h"
#include "planner/request.h"

namespace plait::graph {

/// A place in a buffer that exists already.
struct Destination {
  Storage* storage;
  const Layout* layout;
};

struct Capture {
  /// Describes the roots, which are distinct, and all that is behind them. `destination` may be
  /// null, as may `next`, which is described too but is no root.
  void describe(std::span<Node* const> roots, const Destination* destination, Node* next = nullptr);

  planner::Request request;
  std::vector<Node*> nodes;  // One for each of the request's values.
};

}  // namespace plait::graph

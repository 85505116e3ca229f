// Turns pending nodes into stored ones, kernel by kernel. The device's lock must be held.
#pragma once

#include <span>

#include "graph/graph.h"

namespace plait::graph {

/// The nodes are of one device. On a failure, those not yet stored stay pending and can be retried.
void evaluate(std::span<Node* const> nodes);
void evaluate(Node& node);

/// Stores a pending node, which no view is pending on, at `layout` in `storage`. Returns false,
/// with the node still pending, if its kernel would overwrite what it has yet to read.
bool evaluate_into(Node& node, Storage& storage, const Layout& layout);

}  // namespace plait::graph

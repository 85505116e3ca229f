// Turns pending nodes into stored ones: captures what is behind them, finds a plan for that, and
// runs it. A small formula on the host needs no plan (graph/direct_evaluator.h). Whatever is in the
// graph's queue goes first. The device's lock must be held.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace plait::graph {

/// The nodes are of one device. On a failure, those not yet stored stay pending and can be retried.
void evaluate(std::span<Node* const> nodes);
void evaluate(Node& node);

/// Stores a pending node, which nothing reads, at `layout` in `storage`. Returns false, with
/// nothing written there, if its kernel would overwrite what it has yet to read.
bool evaluate_into(Node& node, Storage& storage, const Layout& layout);

/// Evaluates the queue alone. What fails stays pending, and throws when it is asked for. `next` is
/// a call that is not yet queued, and whose operands the queue's products may compute in passing.
void start_queue(Graph& graph, Node* next = nullptr);
/// The same on every device. This one takes the locks itself.
void start_all_queues();

}  // namespace plait::graph

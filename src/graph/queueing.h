// What joins a graph's queue, and when the queue starts by itself.
#pragma once

#include "graph/graph.h"

namespace plait::graph {

/// Queues a call that takes about `operations`, besides moving its arrays, and evaluates it if that
/// makes enough work for a plan. The lock must be held.
void queue_call(Node& call, double operations);

/// Queues any value, which is then stored before whatever is recorded later. Unlike evaluating it,
/// that does not cut a plan short. This one takes the lock itself.
void evaluate_soon(Node& given);

}  // namespace plait::graph

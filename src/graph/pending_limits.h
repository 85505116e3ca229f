// Keeps pending work within bounds, so that a program that never reads a value runs in bounded
// memory. The device's lock must be held.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace plait::graph {

/// Takes stock of a node that has just been given its inputs, and evaluates it if much is behind
/// it.
void limit_pending_ops(Node& node);

/// If many buffers are alive only because pending nodes read them, runs the readers of the oldest.
void relieve_memory(Graph& graph);

/// The nearest held nodes that are pending on any of `sources`. Once they are stored, nothing but
/// `except` depends on the sources. Paths through `except`, which may be null, are not followed.
std::vector<Node*> held_readers(std::span<Node* const> sources, const Node* except);

}  // namespace plait::graph

// Judgements of whether a pending value is better stored or computed again.
#pragma once

#include "graph/node.h"

namespace plait::graph {

/// From this cost on, in additions, a value is stored before it is broadcast.
inline constexpr int kExpensive = 8;

/// How many elements it has, counting those of a broadcast axis once.
std::int64_t distinct_elements(const Node& node);

/// Of one element of the node, not counting its inputs.
int cost_of(const Node& node);

/// Whether it is cheap, and much larger than what it is made from, as `x[:, None] - c[None]` is.
/// Such a value is stored only when it is itself asked for.
bool is_expanding(const Node& node);

/// Whether it is one cheap op on one stored tensor, so that loading it would cost as much.
bool is_shallow(const Node& node);

/// Whether a pending view is best had by storing its input, rather than computing its own elements.
bool prefers_stored_input(const Node& view);

}  // namespace plait::graph

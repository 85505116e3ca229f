// Values with an element for each pair of two sets, such as attention's scores. They are much
// larger than what they are made from, so a product that reads one had better compute it in
// passing.
#pragma once

#include "graph/node.h"

namespace plait::graph {

/// A formula of fewer elements is cheaper to store than to think about.
inline constexpr std::int64_t kLeastPairs = 4096;

/// Sets `Node::source` from the node's inputs. The lock must be held.
void note_source(Node& node);

/// The lock must be held.
inline bool is_pairwise(const Node& node) {
  return node.is_pending() && node.source == Source::pairs;
}

/// Whether a product that waits for its readers is among the last few operations behind the node.
bool follows_lazy_product(const Node& node);

/// Whether the product of `hidden`, along its last axis, with that `axis` of `weights` ends an MLP
/// that is faster with its hidden layer stored. An MLP has the form of a kernel sum, but a unit is
/// a row in one of its weights and a column in the other, whereas keys lie as their values do. The
/// lock must be held.
bool is_costly_hidden_layer(const Node& hidden, const Node& weights, int axis, bool is_trained);

/// Queues the products that the pairs follow from, which are then stored as any others are. It
/// takes the lock itself.
void unpair(Node& given);

}  // namespace plait::graph

// Orders that are built a step at a time.
#pragma once

#include "einsum/dice.h"
#include "einsum/tree.h"

namespace plait::ein {

/// Always contracts the pair that frees the most, counting what it consumes `weight` times.
/// `noise` is the spread of the randomness in each choice, on a logarithmic scale.
Steps greedy_order(const Network& network, double weight, double noise, Dice& dice);

/// Always sums the label whose tensors together are smallest. This suits labels that many share.
Steps elimination_order(const Network& network, double noise, Dice& dice);

/// A network in which each tensor has taken in those whose labels it has too. That is hardly ever
/// worse than waiting, and leaves less to search.
struct Simplified {
  explicit Simplified(const Network& whole);

  /// The steps for the whole network, given those for the simplified one.
  Steps expand(const Steps& rest) const;

  Network network;
  Steps first;
  std::vector<int> nodes;  // What each of its inputs is in the whole.
};

}  // namespace plait::ein

// Recognising a softmax along the last axis, as the function or by hand, in a product's operand.
#pragma once

#include <optional>
#include <vector>

#include "tensor/tape.h"

namespace plait::primitive {

/// The weights are `softmax(scores) * factor`.
struct SoftmaxPattern {
  Tensor scores;  // With their history.
  Tensor factor;  // It has no value if it is one, and requires no gradient.
  /// The steps from the weights back to the scores, which the weights' history keeps alive.
  std::vector<const tape::Step*> steps;
};

/// Nothing unless the scores are pending pairs, and the weights' history agrees with their value.
std::optional<SoftmaxPattern> find_softmax(const Tensor& weights);

}  // namespace plait::primitive

// The gradient of what was broadcast over pairs (graph/pairs.h), as a bias is over attention's
// scores. It is a sum of pairs, and a Program could add those up only once they were stored.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tensor/tape.h"

namespace plait::autograd {

/// If the gradient is pairs, and `shape` is broadcast along its queries or its keys, the sum along
/// those as a product, which stores none. Otherwise it is the gradient itself.
Tensor with_pairs_summed(Tensor gradient, const Shape& shape);

/// Whether the step is elementwise or a reshape, so that a batch of gradients can go through it.
bool passes_pairs(const tape::Step& step);

/// The gradients of a value that has an element for each pair, but is made from small ones, as
/// `slopes * distances` is. Their sum over a batch, or over layers, would have to be stored. So
/// they go on apart, until they reach the small values.
class UnsummedPairs {
 public:
  struct Term {
    std::uint64_t origin;  // The serial of the step that it came from.
    Tensor gradient;       // Its shape is the value's, after any axes that are yet to be summed.
  };

  static bool takes(const Tensor& gradient, const tape::Step& step);

  /// Those of one origin follow from the same products, and so are added up.
  void add(const tape::Step& step, Tensor gradient, std::uint64_t origin);

  std::vector<Term> take() { return std::exchange(terms_, {}); }

 private:
  std::vector<Term> terms_;
};

}  // namespace plait::autograd

#pragma once

#include <span>

#include "einsum/equation.h"
#include "einsum/network.h"

namespace plait::ein {

/// An equation, with the shapes of its operands.
struct Binding {
  /// Throws ShapeError or ValueError if they do not fit.
  Binding(const Equation& equation, std::span<const Tensor> operands);

  /// How an operand is seen. It has an axis for each of its legs, and then those that it sums.
  struct View {
    Shape targets;  // The axis that each of the operand's own goes to, or -1 for one of extent one.
    int summed = 0;
    bool is_plain = true;  // Whether that is the operand as it is.
  };

  Network network;
  std::vector<View> views;
  Shape shape;            // The result's, with its axes of extent one.
  bool is_empty = false;  // Whether some extent is zero, so that nothing is multiplied.
};

}  // namespace plait::ein

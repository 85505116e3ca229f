// The primitives' rules in forward mode. Like their derivatives they are ordinary lazy operations.
#pragma once

#include <span>

#include "tensor/tape.h"

namespace plait::autograd {

/// From the tangents of a step's inputs to those of its `outputs`, which are the step itself or its
/// Ports. A tangent with no value is zero, and an output that is null gets none.
Tensors pushed(const tape::History& step, std::span<const tape::History> outputs, Tensors tangents);

}  // namespace plait::autograd

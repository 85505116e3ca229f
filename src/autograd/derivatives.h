// The primitives' derivatives. They are ordinary lazy operations, so they fuse, and can be
// differentiated in turn.
#pragma once

#include "tensor/tape.h"

namespace plait::autograd {

/// See tape::Rule. Views and ports are the walk's own business.
Tensors derivative(tape::Visit visit);

// The cases that have files of their own.
Tensors map_derivative(kernel::Op op, tape::Visit& visit);
Tensor gather_derivative(const tape::Visit& visit);
Tensors scatter_derivative(const tape::Scatter& scatter, tape::Visit& visit);

}  // namespace plait::autograd

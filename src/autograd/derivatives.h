// The primitives' derivatives. They are ordinary lazy operations, so they fuse, and can be
// differentiated in turn.
#pragma once

#include <array>

#include "tensor/tape.h"

namespace plait::autograd {

/// See tape::Rule. Views, takes and ports are the walk's own business.
Tensors derivative(tape::Visit visit);

/// Whether the op is finite at some point where its slope is not, as a root is at zero.
bool is_root(kernel::Op op);

/// A gradient of zero usually says that a value has no part in the result, and so wins over an
/// infinite slope. One that vanishes because a root does says no such thing: the slope of
/// `sqrt(x) * sqrt(x)` at zero is not zero. This gives where an input of a Map has such zeros, or
/// no value if nowhere. `follows_root` says which of the inputs are functions of a root.
Tensor root_zeros(kernel::Op op, const tape::Visit& visit, int input,
                  std::array<bool, 2> follows_root);

// The cases that have files of their own.
Tensors map_derivative(kernel::Op op, tape::Visit& visit);
Tensors product_derivative(const tape::Contract& form, tape::Visit& visit);
Tensors attention_derivative(const tape::Attend& rule, const tape::Visit& visit);
Tensor gather_derivative(const tape::Visit& visit);
Tensors scatter_derivative(const tape::Scatter& scatter, tape::Visit& visit);

// The same in forward mode. See tangents.h.
Tensor map_tangent(kernel::Op op, const tape::Visit& visit, const Tensors& tangents);
Tensor product_tangent(const tape::Contract& form, const tape::Visit& visit,
                       const Tensors& tangents);
Tensor attention_tangent(const tape::Attend& rule, const tape::Visit& visit,
                         const Tensors& tangents);

/// The shape of `count` rows that are read or written through indices. See graph::scatter.
Shape rows_shape(std::int64_t count, const Layout& place, AxisSet indexed);
/// A matrix with a row for each place that those indices can pick. It is not empty.
Tensor as_rows(Tensor x, const Layout& place, AxisSet indexed);
/// The inverse of `permute_dims`.
Tensor unpermuted(Tensor x, const Shape& order);

}  // namespace plait::autograd

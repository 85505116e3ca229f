// Python's tensors as nn's parameters. The two share a cell, so each sees the other's changes.
#pragma once

#include "arguments.h"

namespace plait::python {

using ParameterLike = Like<nn::Parameter, "Tensor">;
using OptionalParameter = Like<nn::Parameter, "Tensor | None">;

/// None gives an absent one.
template <>
inline nn::Parameter convert(nb::handle object) {
  if (object.is_none()) return {};
  Alias* alias = alias_in(object);
  if (alias == nullptr) fail_type("a tensor", object);
  if (alias->is_view()) {
    throw ValueError("a view cannot stand for a parameter; make one of it with nn.Parameter");
  }
  return nn::Parameter(alias->cell());
}

/// As `writing`, for work that must not start again, and so is not interrupted.
inline void changing(const std::function<void()>& work) { writing(work, Watch::no); }

}  // namespace plait::python

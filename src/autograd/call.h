#pragma once

#include <memory>
#include <string_view>

#include "autograd/walk.h"

namespace plait::autograd {

/// A call of a function, recorded from inputs of its own.
struct Call {
  /// With a call of `jvp` that is `carrying` them, the inputs get these tangents. Throws
  /// DTypeError, blamed on `name`, for an input that is not floating.
  Call(std::string_view name, const TensorFunction& function, const Tensors& given,
       const std::shared_ptr<tape::Forward>& carrying = nullptr, const Tensors& tangents = {});

  /// The outputs keep their history only if something outside the call can use it.
  Tensors results(const Walk& walk) const;

  /// From a gradient for each output to one for each input. One with no value is left out.
  Tensors pull_back(const Tensors& gradients) const;

  /// From a tangent for each input to one for each of the first `count` outputs. One with no value
  /// is zero. If it `is_last`, the saved values may go.
  Tensors push_forward(const Tensors& tangents, std::size_t count, bool is_last) const;

  std::shared_ptr<tape::Forward> forward;
  Tensors inputs;
  Tensors outputs;
};

}  // namespace plait::autograd

// Functions that see, and may replace, a tensor's gradient on its way back.
#pragma once

#include <functional>
#include <utility>

#include "plait/tensor.h"

namespace plait {

/// Gives the gradient to go on with, or a tensor with no value to leave it as it is.
using GradientHook = std::function<Tensor(const Tensor& gradient)>;

/// The hook stays when its handle goes. A handle keeps nothing alive.
class HookHandle {
 public:
  HookHandle() = default;
  explicit HookHandle(std::function<void()> removal) : removal_(std::move(removal)) {}

  /// Does nothing if the hook is gone already.
  void remove() const {
    if (removal_) removal_();
  }

 private:
  std::function<void()> removal_;
};

/// Each backward pass calls `hook` once with the whole gradient of `x`, before that is passed on or
/// added to `x.grad()`. Hooks run in the order of their registration. One that captures `x`, or a
/// result of it, keeps itself alive until it is removed. Throws ValueError unless `x` requires a
/// gradient.
HookHandle register_hook(const Tensor& x, GradientHook hook);

}  // namespace plait

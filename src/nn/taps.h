// Reductions over sliding windows, and the way back from windows to the elements that they cover.
#pragma once

#include <optional>
#include <string_view>

#include "base/function_ref.h"
#include "kernel/op.h"
#include "nn/windows.h"

namespace plait::nn {

/// One tap of each window, or all of them. Either way its tensors end in an axis for each axis of
/// the window.
struct Tap {
  Shape kernel;
  std::optional<Shape> at;

  /// Of what `Windows::over` gives.
  Tensor of(Tensor windows) const;
  /// Its position along one axis of the window, and its row-major number.
  Tensor along(const Tensor& beside, int axis) const;
  Tensor number(const Tensor& beside) const;
};

/// Combines the terms of all taps by `op`: add, maximum or minimum. Few taps make one formula,
/// which reads through the padding, where a reduction would have it stored first.
Tensor fold_taps(kernel::Op op, const Shape& kernel, FunctionRef<Tensor(const Tap&)> term);

/// Gives each element of `shape` the sum of `values` over the windows that cover it, in one pass.
/// With `chosen`, a window counts only for its tap of that number. Windows are not dilated.
Tensor spread(std::string_view name, const Windows& windows, const Shape& shape, Tensor values,
              const std::optional<Tensor>& chosen = {});

}  // namespace plait::nn

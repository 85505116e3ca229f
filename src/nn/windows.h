// Sliding windows over the last axes of a tensor, as a view.
#pragma once

#include <string_view>
#include <vector>

#include "plait/manipulation.h"
#include "plait/reduction.h"

namespace plait::nn {

struct Windows {
  Shape kernel;
  Shape stride;
  Shape dilation;
  std::vector<Padding> padding;

  int rank() const { return kernel.size(); }
  std::int64_t span(int axis) const { return dilation[axis] * (kernel[axis] - 1) + 1; }

  /// How many fit along each of the last axes. Throws ShapeError, blamed on `name`, if none do.
  Shape positions(std::string_view name, const Shape& shape) const;

  /// Shape (..., positions..., taps...).
  Tensor over(std::string_view name, Tensor x, const Scalar& fill) const;
};

Axes last_axes(int count);

/// 0, 1, 2 and so on, along an axis that has `after` others after it.
Tensor positions(const Tensor& beside, std::int64_t count, int after);

/// Throws ShapeError unless `x` has channels, `rank` axes of space, and perhaps a batch.
void check_spatial(std::string_view name, const Tensor& x, int rank);

}  // namespace plait::nn

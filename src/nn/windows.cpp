#include "nn/windows.h"

#include <utility>

#include "base/fail.h"
#include "tensor/primitives.h"

namespace plait::nn {

Shape Windows::positions(std::string_view name, const Shape& shape) const {
  Shape counts;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t room = shape[shape.size() - rank() + axis] + padding[axis].before +
                              padding[axis].after - span(axis);
    if (room < 0) {
      fail<ShapeError>(
          "{}: a kernel of {}, dilated by {}, is larger than shape {} with its padding", name,
          kernel, dilation, shape);
    }
    counts.push_back(room / stride[axis] + 1);
  }
  return counts;
}

Tensor Windows::over(std::string_view name, Tensor x, const Scalar& fill) const {
  const int first = x.ndim() - rank();
  const Shape counts = positions(name, x.shape());
  std::vector<Padding> widths(first);
  widths.insert(widths.end(), padding.begin(), padding.end());
  return primitive::view(pad(std::move(x), widths, PadMode::constant, fill), [&](Layout layout) {
    for (int axis = 0; axis < rank(); ++axis) {
      layout.append(kernel[axis], layout.strides[first + axis] * dilation[axis]);
      layout.shape[first + axis] = counts[axis];
      layout.strides[first + axis] *= stride[axis];
    }
    return layout;
  });
}

Axes last_axes(int count) {
  Shape axes;
  for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
  return Axes(axes);
}

Tensor positions(const Tensor& beside, std::int64_t count, int after) {
  return primitive::iota(beside.device(), joined({count}, Shape::filled(after, 1)));
}

void check_spatial(std::string_view name, const Tensor& x, int rank) {
  if (x.ndim() == rank + 1 || x.ndim() == rank + 2) return;
  fail<ShapeError>("{}: shape {} is not (batch, channels, {}), with or without the batch", name,
                   x.shape(),
                   rank == 1   ? "length"
                   : rank == 2 ? "height, width"
                               : "depth, height, width");
}

}  // namespace plait::nn

#include "nn/windows.h"

#include <utility>

#include "base/fail.h"
#include "tensor/primitives.h"

namespace plait::nn {

Tensor Windows::over(std::string_view name, Tensor x, const Scalar& fill) const {
  const int first = x.ndim() - rank();
  std::vector<Padding> widths(first);
  for (int axis = 0; axis < rank(); ++axis) {
    widths.push_back(padding[axis]);
    if (x.shape(first + axis) + padding[axis].before + padding[axis].after >= span(axis)) continue;
    fail<ShapeError>("{}: a kernel of {}, dilated by {}, is larger than shape {} with its padding",
                     name, kernel, dilation, x.shape());
  }
  return primitive::view(pad(std::move(x), widths, PadMode::constant, fill), [&](Layout layout) {
    for (int axis = 0; axis < rank(); ++axis) {
      layout.append(kernel[axis], layout.strides[first + axis] * dilation[axis]);
      layout.shape[first + axis] = (layout.shape[first + axis] - span(axis)) / stride[axis] + 1;
      layout.strides[first + axis] *= stride[axis];
    }
    return layout;
  });
}

Tensor positions(const Tensor& beside, std::int64_t count, int after) {
  return primitive::iota(beside.device(), joined({count}, Shape::filled(after, 1)));
}

void check_spatial(std::string_view name, const Tensor& x, int rank) {
  if (x.ndim() == rank + 1 || x.ndim() == rank + 2) return;
  fail<ShapeError>("{}: shape {} is not (batch, channels, {}), with or without the batch", name,
                   x.shape(), rank == 1 ? "length" : "height, width");
}

}  // namespace plait::nn

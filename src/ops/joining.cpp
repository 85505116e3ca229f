// Tensors that are put together from pieces.
#include <utility>

#include "base/fail.h"
#include "ops/subscript.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

Tensor join(std::string_view name, std::vector<Tensor> tensors, int axis) {
  const Tensor& first = tensors.front();
  DType dtype = first.dtype();
  Shape shape = first.shape();
  shape[axis] = 0;
  for (const Tensor& x : tensors) {
    check_same_device(name, *node_of(first), *node_of(x));
    Shape others = x.shape();
    if (others.size() == shape.size()) others[axis] = shape[axis];
    if (others != shape) {
      fail<ShapeError>("{}: shapes {} and {} differ in more than axis {}", name, first.shape(),
                       x.shape(), axis);
    }
    dtype = result_type(dtype, x.dtype());
    shape[axis] += x.shape()[axis];
    check_shape(name, shape);
  }

  for (Tensor& x : tensors) x = astype(std::move(x), dtype);
  return primitive::concat(std::move(tensors), axis, shape);
}

/// The `count` positions of `x` from `start` on, which lie before an axis or after it.
Tensor border(const Tensor& x, PadMode mode, int axis, std::int64_t start, std::int64_t count) {
  const std::int64_t extent = x.shape(axis);
  const bool is_before = start < 0;
  Window window = whole_window(x.shape());
  if (mode == PadMode::edge || extent == 1) {
    window[axis] = {is_before ? 0 : extent - 1, count, 0};
  } else if (count < extent) {
    window[axis] = mode == PadMode::wrap ? Range{is_before ? extent - count : 0, count}
                                         : Range{is_before ? count : extent - 2, count, -1};
  } else {
    const Shape shape = joined({count}, Shape::filled(x.ndim() - axis - 1, 1));
    const Tensor positions = primitive::iota(x.device(), shape) + start;
    const std::int64_t last = extent - 1;
    return gathered_along(
        x, axis,
        mode == PadMode::wrap ? positions % extent : last - abs(positions % (2 * last) - last));
  }
  return primitive::view(x, [&](const Layout& whole) { return windowed(whole, window); });
}

Tensor padded(Tensor x, int axis, Padding widths, PadMode mode, const Scalar& value) {
  const auto side = [&](std::int64_t start, std::int64_t count) {
    if (mode != PadMode::constant && count > 0) return border(x, mode, axis, start, count);
    Shape shape = x.shape();
    shape[axis] = count;
    return primitive::constant(x.device(), x.dtype(), shape, value);
  };
  std::vector<Tensor> parts(3);
  parts[0] = side(-widths.before, widths.before);
  parts[2] = side(x.shape(axis), widths.after);
  parts[1] = std::move(x);
  return join("pad", std::move(parts), axis);
}

}  // namespace

Tensor concat(std::vector<Tensor> tensors, int axis) {
  if (tensors.empty()) fail<ShapeError>("concat: there are no tensors to join");
  const int resolved = resolve_axis("concat", axis, tensors.front().ndim());
  return join("concat", std::move(tensors), resolved);
}

Tensor stack(std::vector<Tensor> tensors, int axis) {
  if (tensors.empty()) fail<ShapeError>("stack: there are no tensors to join");
  const Shape shape = tensors.front().shape();
  const int resolved = resolve_axis("stack", axis, shape.size() + 1);
  for (Tensor& x : tensors) {
    if (x.shape() != shape) fail<ShapeError>("stack: shapes {} and {} differ", shape, x.shape());
    x = expand_dims(std::move(x), resolved);
  }
  return join("stack", std::move(tensors), resolved);
}

Tensor pad(Tensor x, const std::vector<Padding>& widths, PadMode mode, const Scalar& value) {
  if (widths.size() != 1 && std::ssize(widths) != x.ndim()) {
    fail<ShapeError>("pad: {} paddings do not fit shape {}", widths.size(), x.shape());
  }
  check_fits("pad", value, x.dtype());
  Shape shape = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0 || before > kMaxElements || after > kMaxElements) {
      fail<ShapeError>("pad: cannot pad axis {} by {} and {}", axis, before, after);
    }
    if (mode != PadMode::constant && shape[axis] == 0 && before + after > 0) {
      fail<ShapeError>("pad: axis {} of {} has no elements to repeat", axis, x.shape());
    }
    shape[axis] += before + after;
  }
  check_shape("pad", shape);
  // The borders of the first axes are then whole rows.
  for (int axis = x.ndim() - 1; axis >= 0; --axis) {
    if (shape[axis] != x.shape(axis))
      x = padded(std::move(x), axis, widths[widths.size() == 1 ? 0 : axis], mode, value);
  }
  return x;
}

}  // namespace plait

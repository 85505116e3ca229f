// Tensors that are put together from pieces. Each piece is computed straight into its place.
#include <utility>

#include "base/fail.h"
#include "ops/subscript.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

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

  tape::Entry entry(tensors);
  if (entry) {
    std::vector<std::int64_t> ends;
    ends.reserve(tensors.size());
    for (const Tensor& x : tensors)
      ends.push_back((ends.empty() ? 0 : ends.back()) + x.shape(axis));
    ends.pop_back();
    entry.set([=](const tape::Visit& visit) { return split(visit.gradient(), ends, axis); });
  }
  Tensor result = primitive::unwritten(first.device(), dtype, shape);
  Window window = whole_window(shape);
  window[axis].count = 0;
  for (Tensor& x : tensors) {
    window[axis] = {window[axis].start + window[axis].count, x.shape()[axis]};
    primitive::write(result, window, astype(detach(std::move(x)), dtype));
  }
  return entry.finish(std::move(result));
}

/// The position in an axis of `extent` that each of `positions`, which lie outside it, takes after.
Tensor source_of(PadMode mode, const Tensor& positions, std::int64_t extent) {
  if (mode == PadMode::edge || extent == 1) return clip(positions, 0, extent - 1);
  if (mode == PadMode::wrap) return positions % extent;
  return (extent - 1) - abs(positions % (2 * (extent - 1)) - (extent - 1));
}

/// The values for `border`, which lies beside `inside` along `axis`, taken from `inside`.
Tensor border_values(const Tensor& padded, PadMode mode, const Window& inside, Range border,
                     int axis) {
  Shape shape = Shape::filled(padded.ndim() - axis, 1);
  shape[0] = border.count;
  const Tensor positions =
      primitive::iota(padded.device(), shape) + (border.start - inside[axis].start);
  Tensor source =
      primitive::view(padded, [&](const Layout& whole) { return windowed(whole, inside); });
  return gathered_along(std::move(source), axis, source_of(mode, positions, inside[axis].count));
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
  Window inside = whole_window(shape);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0 || before > kMaxElements || after > kMaxElements) {
      fail<ShapeError>("pad: cannot pad axis {} by {} and {}", axis, before, after);
    }
    if (mode != PadMode::constant && shape[axis] == 0 && before + after > 0) {
      fail<ShapeError>("pad: axis {} of {} has no elements to repeat", axis, x.shape());
    }
    inside[axis].start = before;
    shape[axis] += before + after;
  }
  check_shape("pad", shape);
  if (shape == x.shape()) return x;

  const Device device = x.device();
  const DType dtype = x.dtype();
  if (mode == PadMode::constant) {
    Tensor result = primitive::constant(device, dtype, shape, value);
    primitive::write(result, inside, std::move(x));
    return result;
  }
  Tensor result = primitive::unwritten(device, dtype, shape);
  primitive::write(result, inside, std::move(x));
  for (int axis = 0; axis < shape.size() && result.size() > 0; ++axis) {
    const std::int64_t end = inside[axis].start + inside[axis].count;
    for (const Range border : {Range{0, inside[axis].start}, Range{end, shape[axis] - end}}) {
      if (border.count == 0) continue;
      Window window = inside;
      window[axis] = border;
      Tensor values = border_values(result, mode, inside, border, axis);
      primitive::write(result, window, std::move(values));
    }
    inside[axis] = {0, shape[axis]};
  }
  return result;
}

}  // namespace plait

#include "nn/taps.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"

namespace plait::nn {
namespace {

using kernel::Op;

/// More would not fit in one kernel, or be slow to compile.
constexpr std::int64_t kMaxUnrolledTaps = 27;

/// The first elements along each axis.
Tensor cropped(Tensor x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return primitive::view(std::move(x), [&](Layout layout) {
    layout.shape = shape;
    return layout;
  });
}

}  // namespace

Tensor Tap::of(Tensor windows) const {
  if (!at) return windows;
  return primitive::view(std::move(windows), [&](Layout layout) {
    for (int axis = 0, own = layout.rank() - kernel.size(); axis < kernel.size(); ++axis, ++own) {
      layout.offset += (*at)[axis] * layout.strides[own];
      layout.shape[own] = 1;
    }
    return layout;
  });
}

Tensor Tap::along(const Tensor& beside, int axis) const {
  Tensor all = positions(beside, kernel[axis], kernel.size() - 1 - axis);
  return at ? primitive::constant(all.device(), all.dtype(), {}, (*at)[axis]) : all;
}

Tensor Tap::number(const Tensor& beside) const {
  Tensor all = primitive::iota(beside.device(), kernel);
  if (!at) return all;
  std::int64_t number = 0;
  for (int axis = 0; axis < kernel.size(); ++axis) number = number * kernel[axis] + (*at)[axis];
  return primitive::constant(all.device(), all.dtype(), {}, number);
}

Tensor fold_taps(Op op, const Shape& kernel, FunctionRef<Tensor(const Tap&)> term) {
  const int rank = kernel.size();
  if (element_count(kernel) > kMaxUnrolledTaps) {
    Tensor all = term({kernel});
    return op == Op::add       ? sum(std::move(all), last_axes(rank))
           : op == Op::maximum ? max(std::move(all), last_axes(rank))
                               : min(std::move(all), last_axes(rank));
  }
  Shape at = Shape::filled(rank, 0);
  Tensor total = term({kernel, at});
  for (std::int64_t tap = 1; tap < element_count(kernel); ++tap) {
    for (int axis = rank - 1; ++at[axis] == kernel[axis]; --axis) at[axis] = 0;
    total = primitive::map("pool", op, std::move(total), term({kernel, at}));
  }
  return squeeze(std::move(total), last_axes(rank));
}

// Element `q * stride + phase` is tap `phase + before + j * stride` of window `q - j`. So the
// values of `j` make windows too, which slide over `values` a step at a time.
Tensor spread(std::string_view name, const Windows& windows, const Shape& shape, Tensor values,
              const std::optional<Tensor>& chosen) {
  const int rank = windows.rank();
  const int first = shape.size() - rank;
  Windows back{{}, Shape::filled(rank, 1), Shape::filled(rank, 1)};
  Shape quotients = shape;
  Shape split = sub_shape(shape, 0, first);  // With an axis for the phases after each quotient.
  Shape phases;
  Shape whole = shape;
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t stride = windows.stride[axis];
    const std::int64_t before = windows.padding[axis].before;
    const std::int64_t count = quotients[first + axis] = ceil_div(shape[first + axis], stride);
    phases.push_back(std::min(stride, shape[first + axis]));
    const std::int64_t earlier = (windows.span(axis) - 1 - before) / stride;
    const std::int64_t later = (phases.back() - 1 + before) / stride;
    back.kernel.push_back(earlier + 1 + later);
    back.padding.push_back(
        {earlier, std::max<std::int64_t>(count + later - values.shape(first + axis), 0)});
    split = joined(split, {count, 1});
    whole[first + axis] = count * phases.back();
  }
  const auto covering = [&](Tensor x) {
    return reshape(cropped(back.over(name, std::move(x), 0), joined(quotients, back.kernel)),
                   joined(split, back.kernel));
  };
  const Tensor all_values = covering(std::move(values));
  const Tensor all_chosen = chosen ? covering(*chosen) : Tensor();
  Tensor total = fold_taps(Op::add, back.kernel, [&](const Tap& tap) {
    Tensor number;
    Tensor counts;
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t stride = windows.stride[axis];
      Tensor own = positions(all_values, phases[axis], 3 * rank - 2 * axis - 2) +
                   ((back.padding[axis].before - tap.along(all_values, axis)) * stride +
                    windows.padding[axis].before);
      Tensor exists = (own >= 0) & (own < windows.span(axis));
      if (const std::int64_t step = windows.dilation[axis]; step > 1) {
        exists = std::move(exists) & (own % step == 0);
        own = floor_divide(std::move(own), step);
      }
      number = axis == 0 ? own : number * windows.kernel[axis] + own;
      counts = axis == 0 ? exists : counts & exists;
    }
    if (!chosen) return where(counts, tap.of(all_values), 0);
    const Tensor wanted = astype(where(counts, std::move(number), -1), chosen->dtype());
    return where(tap.of(all_chosen) == wanted, tap.of(all_values), 0);
  });
  return cropped(reshape(std::move(total), whole), shape);
}

}  // namespace plait::nn

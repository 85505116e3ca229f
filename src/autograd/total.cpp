#include "autograd/total.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "autograd/derivatives.h"
#include "autograd/pair_sums.h"
#include "base/dtypes.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::autograd {
namespace {

/// Parts wait, in case together they cover the value and so need neither zeros nor additions. Each
/// is compared with all before it.
constexpr std::size_t kMaxParts = 16;

Tensor summed_to(Tensor x, const Shape& shape) {
  if (x.shape() == shape) return x;
  x = broadcast_to(x, broadcast_shapes(x.shape(), shape));
  const int lead = x.ndim() - shape.size();
  Shape axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axis < lead || shape[axis - lead] != x.shape(axis)) axes.push_back(axis);
  }
  return reshape(sum(std::move(x), Axes(axes)), shape);
}

/// Those with the longest steps first.
Shape axes_by_stride(const Layout& layout) {
  Shape order;
  for (int axis = 0; axis < layout.rank(); ++axis) order.push_back(axis);
  std::ranges::sort(order, {},
                    [&](int axis) { return std::pair(-std::abs(layout.strides[axis]), axis); });
  return order;
}

/// The inverse of a view that has each element once.
Tensor unviewed(Tensor x, const Layout& place, const Shape& shape) {
  Shape backwards;
  for (int axis = 0; axis < place.rank(); ++axis) {
    if (place.strides[axis] < 0) backwards.push_back(axis);
  }
  if (!backwards.empty()) x = flip(std::move(x), Axes(backwards));
  return reshape(permute_dims(std::move(x), axes_by_stride(place)), shape);
}

/// Of two axes whose steps interleave, the shorter.
int overlapping_axis(const Layout& place) {
  Shape order = axes_by_stride(place);
  std::ranges::reverse(order);
  std::int64_t reach = 0;
  int previous = -1;
  for (const int axis : order) {
    if (place.shape[axis] == 1) continue;
    const std::int64_t stride = std::abs(place.strides[axis]);
    if (stride <= reach) return place.shape[axis] < place.shape[previous] ? axis : previous;
    reach += stride * (place.shape[axis] - 1);
    previous = axis;
  }
  return previous;
}

}  // namespace

Tensor fitted_to(const tape::Step& step, Tensor gradient) {
  if (!is_complex(step.dtype)) gradient = real(std::move(gradient));
  if (gradient.shape() != step.shape) {
    const DType wide = compute_type(gradient.dtype());
    gradient = astype(std::move(gradient), wide);
    gradient = summed_to(with_pairs_summed(std::move(gradient), step.shape), step.shape);
  }
  if (gradient.device() != step.device)
    return converted(std::move(gradient), step.gradient_dtype(), step.device);
  // On its way past a float32 bias it was widened, and would be stored so for the bias's sum.
  graph::Ref narrow = graph::before_widening(node_of(gradient), step.gradient_dtype());
  if (narrow.get() != nullptr && !gradient.requires_grad()) return wrap(std::move(narrow));
  return astype(std::move(gradient), step.gradient_dtype());
}

void Total::add(Tensor gradient) {
  whole_ = whole_.has_value() ? std::move(whole_) + std::move(gradient) : std::move(gradient);
}

void Total::add_at(const tape::Step& step, Layout place, Tensor gradient) {
  if (gradient.size() == 0) {
    if (!whole_.has_value()) whole_ = zeros(step.shape, {step.gradient_dtype(), step.device});
    return;
  }
  place = without_broadcast(std::move(place));
  gradient = summed_to(std::move(gradient), place.shape);
  if (may_repeat(place)) {
    add_overlapping(step, place, gradient);
  } else if (gradient.size() == element_count(step.shape)) {
    add(unviewed(std::move(gradient), place, step.shape));
  } else {
    const auto overlaps = [&](const Part& part) { return may_overlap(part.place, place); };
    if (parts_.size() == kMaxParts || std::ranges::any_of(parts_, overlaps)) write_parts(step);
    covered_ += gradient.size();
    parts_.push_back({std::move(place), std::move(gradient)});
  }
}

void Total::add_taken(const tape::Step& step, const tape::Take& take, Tensor indices,
                      Tensor gradient, const mapping::Levels& summed) {
  const DType wide = compute_type(step.gradient_dtype());
  is_widened_ = true;
  whole_ =
      whole_.has_value() ? astype(std::move(whole_), wide) : zeros(step.shape, {wide, step.device});
  Tensor rows = permute_dims(astype(std::move(gradient), wide), take.picked_first);
  for (const mapping::Level level : summed) {
    indices = primitive::unmapped(std::move(indices), level);
    rows = primitive::unmapped(std::move(rows), level);
  }
  const Shape shape = rows_shape(indices.size(), take.place, take.indexed);
  primitive::scatter(whole_, take.place, take.indexed, reshape(std::move(indices), {shape[0]}),
                     reshape(std::move(rows), shape), primitive::ScatterMode::add);
}

/// Sliding windows are added tap by tap.
void Total::add_overlapping(const tape::Step& step, const Layout& place, const Tensor& gradient) {
  const int axis = overlapping_axis(place);
  Layout tap = place;
  tap.erase(axis);
  for (std::int64_t i = 0; i < place.shape[axis]; ++i, tap.offset += place.strides[axis])
    add_at(step, tap, select(gradient, axis, i));
}

void Total::write_parts(const tape::Step& step) {
  const bool is_first = !whole_.has_value();
  if (is_first) {
    whole_ = covered_ == element_count(step.shape)
                 ? primitive::unwritten(step.device, step.gradient_dtype(), step.shape)
                 : zeros(step.shape, {step.gradient_dtype(), step.device});
  }
  for (auto& [place, gradient] : std::exchange(parts_, {})) {
    if (!is_first) {
      whole_ = contiguous(std::move(whole_));
      gradient = primitive::view_at(whole_, place) + std::move(gradient);
    }
    primitive::write_at(whole_, place, std::move(gradient));
  }
  covered_ = 0;
}

Tensor Total::take(const tape::Step& step) {
  if (!parts_.empty()) write_parts(step);
  return is_widened_ ? astype(std::move(whole_), step.gradient_dtype()) : std::move(whole_);
}

}  // namespace plait::autograd

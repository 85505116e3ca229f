#include "base/layout.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace plait {
namespace {

/// Whether, taking axes from the smallest stride up, `accept(stride, reach)` holds for each, where
/// `reach` is the distance that the axes before it cover.
template <class Accept>
bool strides_nest(const Layout& layout, Accept accept) {
  Shape order;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] > 1) order.push_back(axis);
  }
  const auto stride_of = [&](std::int64_t axis) {
    return std::abs(layout.strides[static_cast<int>(axis)]);
  };
  std::ranges::sort(order, {}, stride_of);
  std::int64_t reach = 0;
  for (const std::int64_t axis : order) {
    if (!accept(stride_of(axis), reach)) return false;
    reach += stride_of(axis) * (layout.shape[static_cast<int>(axis)] - 1);
  }
  return true;
}

/// Bounds on the positions modulo `period`.
Span span_modulo(const Layout& layout, std::int64_t period) {
  const std::int64_t low = span_of(layout).low % period;
  std::int64_t high = low;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    high += std::abs(layout.strides[axis]) % period * (layout.shape[axis] - 1);
  }
  return high < period ? Span{low, high} : Span{0, period - 1};
}

bool disjoint(Span a, Span b) { return a.high < b.low || b.high < a.low; }

}  // namespace

Layout row_major(const Shape& shape) {
  Layout layout{shape, shape};
  std::int64_t* const strides = layout.strides.begin();
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis)
    stride *= std::max<std::int64_t>(std::exchange(strides[axis], stride), 1);
  return layout;
}

Window whole_window(const Shape& shape) {
  Window window;
  window.reserve(shape.size());
  for (const std::int64_t extent : shape) window.push_back({0, extent});
  return window;
}

Span span_of(const Layout& layout) {
  Span span{layout.offset, layout.offset};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t reach = layout.strides[axis] * (layout.shape[axis] - 1);
    (reach < 0 ? span.low : span.high) += reach;
  }
  return span;
}

bool is_row_major(const Layout& layout) {
  const std::int64_t* const extents = layout.shape.begin();
  const std::int64_t* const strides = layout.strides.begin();
  std::int64_t stride = 1;
  for (int axis = layout.rank() - 1; axis >= 0; stride *= extents[axis--]) {
    if (strides[axis] != stride && extents[axis] > 1) return false;
  }
  return true;
}

bool is_dense(const Layout& layout) {
  return strides_nest(layout, [](auto stride, auto reach) { return stride == reach + 1; });
}

bool may_repeat(const Layout& layout) {
  return !strides_nest(layout, [](auto stride, auto reach) { return stride > reach; });
}

bool may_overlap(const Layout& a, const Layout& b) {
  if (disjoint(span_of(a), span_of(b))) return false;
  // Two windows of one array interleave in memory, yet are apart along some axis. That shows in
  // their positions modulo the stride of the axis before it.
  const auto separates = [&](std::int64_t stride) {
    const std::int64_t period = std::abs(stride);
    return period > 1 && disjoint(span_modulo(a, period), span_modulo(b, period));
  };
  return std::ranges::none_of(a.strides, separates) && std::ranges::none_of(b.strides, separates);
}

Layout collapsed(const Layout& layout) {
  Layout result{.offset = layout.offset};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t extent = layout.shape[axis];
    const std::int64_t stride = layout.strides[axis];
    if (extent == 1) continue;
    if (result.rank() > 0 && result.strides.back() == stride * extent) {
      result.shape.back() *= extent;
      result.strides.back() = stride;
    } else {
      result.append(extent, stride);
    }
  }
  return result;
}

Layout without_broadcast(Layout layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0 && layout.shape[axis] > 1) layout.shape[axis] = 1;
  }
  return layout;
}

Layout broadcast_layout(const Layout& layout, const Shape& shape) {
  Layout result{shape, Strides::filled(shape.size(), 0), layout.offset};
  const int lead = shape.size() - layout.rank();
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] != 1) result.strides[lead + axis] = layout.strides[axis];
  }
  return result;
}

Layout permuted(const Layout& layout, const Shape& order) {
  Layout result{.offset = layout.offset};
  for (const std::int64_t axis : order) {
    result.append(layout.shape[static_cast<int>(axis)], layout.strides[static_cast<int>(axis)]);
  }
  return result;
}

Layout windowed(Layout layout, const Window& window) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const Range& range = window[axis];
    if (range.count > 0) layout.offset += range.start * layout.strides[axis];
    if (range.count > 1) layout.strides[axis] *= range.step;
    layout.shape[axis] = range.count;
  }
  return layout;
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
  Layout result = row_major(shape);
  result.offset = layout.offset;
  if (element_count(shape) <= 1) return result;
  // Each run of evenly spaced elements must be cut into whole axes of the new shape.
  const Layout runs = collapsed(layout);
  int run = runs.rank();
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (left == 1 && run > 0) {
      --run;
      left = runs.shape[run];
      stride = runs.strides[run];
    }
    if (left % shape[axis] != 0) return std::nullopt;
    result.strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return result;
}

/// The result is affine if each step of `picks` always changes the coordinates in `layout` in the
/// same way, which is so if none of them ever carries over into the next.
std::optional<Layout> composed(const Layout& picks, const Layout& layout) {
  const Layout runs = collapsed(layout);
  const auto digits_of = [&](std::int64_t index) {
    Shape digits = runs.shape;
    for (int axis = runs.rank() - 1; axis >= 0; --axis) {
      digits[axis] = index % runs.shape[axis];
      index /= runs.shape[axis];
    }
    return digits;
  };
  const Shape first = digits_of(picks.offset);
  Shape lowest = first;
  Shape highest = first;
  Layout result{picks.shape, Strides::filled(picks.rank(), 0), position_of(runs, picks.offset)};
  for (int axis = 0; axis < picks.rank(); ++axis) {
    const std::int64_t steps = picks.shape[axis] - 1;
    if (picks.strides[axis] == 0 || steps == 0) continue;
    const Shape next = digits_of(picks.offset + picks.strides[axis]);
    for (int digit = 0; digit < runs.rank(); ++digit) {
      const std::int64_t change = next[digit] - first[digit];
      if (std::abs(change) > (runs.shape[digit] - 1) / steps) return std::nullopt;
      (change < 0 ? lowest : highest)[digit] += change * steps;
      if (lowest[digit] < 0 || highest[digit] >= runs.shape[digit]) return std::nullopt;
      result.strides[axis] += change * runs.strides[digit];
    }
  }
  return result;
}

Layout view_of_stored(Layout view, const Layout& stored) {
  if (!is_row_major(stored)) return composed(view, stored).value_or(view);
  view.offset += stored.offset;
  return view;
}

}  // namespace plait

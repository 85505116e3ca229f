// Where the elements of a tensor lie. Callers have checked shapes and axes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/shapes.h"

namespace plait {

/// Element `i` is at `offset + dot(i, strides)`, counted in elements.
struct Layout {
  Shape shape;
  Strides strides;
  std::int64_t offset = 0;

  int rank() const { return shape.size(); }
  void append(std::int64_t extent, std::int64_t stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  }
  void erase(int axis) {
    shape.erase(axis);
    strides.erase(axis);
  }
  bool operator==(const Layout&) const = default;
};

/// `count` positions along an axis.
struct Range {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

/// A range for every axis.
using Window = std::vector<Range>;

/// The lowest and highest position in a layout that has elements.
struct Span {
  std::int64_t low = 0;
  std::int64_t high = 0;
};

Layout row_major(const Shape& shape);
Window whole_window(const Shape& shape);
Span span_of(const Layout& layout);

/// Whether the elements follow one another in row-major order, from any offset.
bool is_row_major(const Layout& layout);

/// Whether the elements fill their span, each once, in any order.
bool is_dense(const Layout& layout);

/// False only if no two elements share a position.
bool may_repeat(const Layout& layout);

/// False only if the two have no position in common.
bool may_overlap(const Layout& a, const Layout& b);

/// The same elements in the same order, in as few axes as can be.
Layout collapsed(const Layout& layout);

/// Each broadcast axis cut to an extent of one.
Layout without_broadcast(Layout layout);

Layout broadcast_layout(const Layout& layout, const Shape& shape);
Layout permuted(const Layout& layout, const Shape& order);
Layout windowed(Layout layout, const Window& window);

/// The same elements under a new shape, if strides can express it.
std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);

/// `picks` gives row-major positions among the elements of `layout`. This gives where those lie, if
/// strides can express it.
std::optional<Layout> composed(const Layout& picks, const Layout& layout);

/// The same, where that is known to be possible.
Layout view_of_stored(Layout view, const Layout& stored);

/// The position of the element that is `index`-th in row-major order.
inline std::int64_t position_of(const Layout& layout, std::int64_t index) {
  std::int64_t position = layout.offset;
  for (int axis = layout.rank() - 1; axis > 0; --axis) {
    position += index % layout.shape[axis] * layout.strides[axis];
    index /= layout.shape[axis];
  }
  return layout.rank() == 0 ? position : position + index * layout.strides[0];
}

}  // namespace plait

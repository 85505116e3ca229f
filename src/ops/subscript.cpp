#include "ops/subscript.h"

#include <algorithm>

#include "base/fail.h"
#include "ops/searching.h"
#include "plait/sorting.h"

namespace plait {
namespace {

using Kind = Index::Kind;

inline Range resolve_slice(std::string_view name, const Slice& slice, std::int64_t extent) {
  if (slice.step == 0) fail<ValueError>("{}: a slice cannot have a step of zero", name);
  const std::int64_t step = std::clamp(slice.step, -kMaxElements, kMaxElements);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto resolve = [&](std::optional<std::int64_t> bound, std::int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + extent : *bound, lowest, highest) : absent;
  };
  const std::int64_t start = resolve(slice.start, step > 0 ? lowest : highest);
  const std::int64_t stop = resolve(slice.stop, step > 0 ? highest : lowest);
  const std::int64_t count =
      step == 1 ? stop - start : (stop - start + step - (step > 0 ? 1 : -1)) / step;
  return {start, std::max<std::int64_t>(count, 0), step};
}

inline Range resolve_integer(std::string_view name, std::int64_t position, int axis,
                             std::int64_t extent) {
  if (position < -extent || position >= extent) {
    fail<IndexError>("{}: index {} is out of range for axis {}, which has {} elements", name,
                     position, axis, extent);
  }
  return {position < 0 ? position + extent : position, 1};
}

/// Whether something stands between two of the entries that NumPy counts as index arrays. The axes
/// that they give then come first.
bool are_apart(std::span<const Index> indices) {
  int runs = 0;
  bool inside = false;
  for (const Index& index : indices) {
    const bool is_array = index.kind() == Kind::tensor || index.kind() == Kind::integer;
    runs += is_array && !inside ? 1 : 0;
    inside = is_array;
  }
  return runs > 1;
}

bool is_mask(const Index& index) {
  return index.kind() == Kind::tensor && index.tensor().dtype() == bool_;
}

std::int64_t axes_named_by(const Index& index) {
  if (is_mask(index)) return index.tensor().ndim();
  return index.kind() == Kind::new_axis || index.kind() == Kind::rest ? 0 : 1;
}

/// How many axes a subscript leaves to its ellipsis, or else to the end.
inline int unnamed_axes(std::string_view name, const Shape& shape, std::span<const Index> indices) {
  std::int64_t named = 0;
  int ellipses = 0;
  for (const Index& index : indices) {
    named += axes_named_by(index);
    ellipses += index.kind() == Kind::rest ? 1 : 0;
  }
  if (ellipses > 1) fail<IndexError>("{}: a subscript may have only one ellipsis", name);
  if (named > shape.size())
    fail<IndexError>("{}: {} indices are too many for shape {}", name, named, shape);
  return shape.size() - static_cast<int>(named);
}

/// Adds the pickers that an index tensor stands for, from `axis` on.
void add_pickers(std::string_view name, const Index& index, const Shape& shape, int axis,
                 std::vector<Subscript::Picker>& pickers) {
  const Tensor& given = index.tensor();
  if (!is_mask(index)) {
    pickers.push_back({given, axis});
  } else if (given.ndim() == 0) {
    pickers.push_back({nonzero_positions(given), -1});
  } else {
    // As in NumPy, an axis of the mask may also be empty.
    for (int i = 0; i < given.ndim(); ++i) {
      if (given.shape(i) == shape[axis + i] || given.shape(i) == 0) continue;
      fail<IndexError>("{}: a mask of shape {} does not fit shape {} from axis {}", name,
                       given.shape(), shape, axis);
    }
    for (Tensor& coordinates : nonzero(given)) pickers.push_back({std::move(coordinates), axis++});
  }
}

}  // namespace

Layout subscripted(std::string_view name, const Layout& whole, std::span<const Index> indices) {
  const int unnamed = unnamed_axes(name, whole.shape, indices);
  Layout part;
  part.offset = whole.offset;
  int axis = 0;
  const auto keep_axes = [&](int count) {
    for (; count > 0; --count, ++axis) part.append(whole.shape[axis], whole.strides[axis]);
  };
  for (const Index& index : indices) {
    if (index.kind() == Kind::rest) {
      keep_axes(unnamed);
    } else if (index.kind() == Kind::new_axis) {
      part.append(1, 0);
    } else {
      const bool is_slice = index.kind() == Kind::slice;
      const Range range = is_slice
                              ? resolve_slice(name, index.slice(), whole.shape[axis])
                              : resolve_integer(name, index.position(), axis, whole.shape[axis]);
      const std::int64_t stride = whole.strides[axis++];
      if (range.count > 0) part.offset += range.start * stride;
      if (is_slice) part.append(range.count, range.count > 1 ? stride * range.step : stride);
    }
  }
  keep_axes(whole.rank() - axis);
  if (part.rank() > max_rank) check_shape(name, part.shape);
  return part;
}

Subscript::Subscript(std::string_view name, const Shape& shape, std::span<const Index> indices)
    : window(whole_window(shape)) {
  const int unnamed = unnamed_axes(name, shape, indices);
  int axis = 0;
  const auto keep_axis = [&] {
    sliced.push_back(window[axis].count);
    sources.push_back(axis++);
  };
  for (const Index& index : indices) {
    switch (index.kind()) {
      case Kind::integer:
        window[axis] = resolve_integer(name, index.position(), axis, shape[axis]);
        ++axis;
        break;
      case Kind::slice:
        window[axis] = resolve_slice(name, index.slice(), shape[axis]);
        keep_axis();
        break;
      case Kind::new_axis:
        sliced.push_back(1);
        sources.push_back(-1);
        break;
      case Kind::rest:
        for (int i = 0; i < unnamed; ++i) keep_axis();
        break;
      case Kind::tensor:
        position = are_apart(indices) ? 0 : sliced.size();
        add_pickers(name, index, shape, axis, pickers);
        axis += static_cast<int>(axes_named_by(index));
        break;
    }
  }
  while (axis < shape.size()) keep_axis();

  for (const Picker& picker : pickers) {
    if (!is_integer(picker.indices.dtype())) {
      fail<IndexError>("{}: an index tensor must hold integers or bools, not {}", name,
                       picker.indices.dtype());
    }
    if (!can_broadcast(picked, picker.indices.shape())) {
      fail<IndexError>("{}: index tensors of shapes {} and {} do not broadcast", name, picked,
                       picker.indices.shape());
    }
    picked = broadcast(name, picked, picker.indices.shape());
  }
  if (!pickers.empty() || sliced.size() > max_rank) check_shape(name, this->shape());
}

}  // namespace plait

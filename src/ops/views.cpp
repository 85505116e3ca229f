// The rearrangements that only change a layout.
#include "ops/views.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "graph/copies.h"
#include "graph/direct_access.h"
#include "plait/detail/alias.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/mapped_rules.h"
#include "tensor/primitives.h"

namespace plait {
namespace {

Shape counting_up(int rank) {
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace

Shape resolve_shape(const Shape& from, const Shape& asked) {
  const std::int64_t size = element_count(from);
  Shape shape = asked;
  auto* unknown = std::ranges::find(shape, -1);
  if (std::ranges::count(shape, -1) > 1)
    fail<ShapeError>("reshape: {} has more than one -1", asked);
  if (unknown != shape.end()) *unknown = 1;
  check_shape("reshape", shape);
  const std::int64_t known = element_count(shape);
  if (unknown != shape.end() && known > 0) *unknown = size / known;
  if (element_count(shape) != size || (unknown != shape.end() && known == 0)) {
    fail<ShapeError>("reshape: cannot reshape {}, of {} elements, to {}", from, size, asked);
  }
  return shape;
}

Tensor reshape(Tensor x, const Shape& shape) {
  if (shape == x.shape()) return x;
  const Shape resolved = resolve_shape(x.shape(), shape);
  return primitive::view(std::move(x),
                         [&](const Layout& from) { return reshaped(from, resolved); });
}

Tensor permute_dims(Tensor x, const Shape& axes) {
  if (axes.size() != x.ndim()) {
    fail<ShapeError>("permute_dims: {} does not name each axis of {}", axes, x.shape());
  }
  resolve_axes("permute_dims", Axes(axes), x.ndim());
  Shape order = axes;
  for (std::int64_t& axis : order) axis = resolve_axis("permute_dims", axis, x.ndim());
  return primitive::view(std::move(x), [&](const Layout& from) { return permuted(from, order); });
}

Tensor moveaxis(Tensor x, const Axes& source, const Axes& destination) {
  const int rank = x.ndim();
  const AxisSet moved = resolve_axes("moveaxis", source, rank);
  resolve_axes("moveaxis", destination, rank);
  if (source.is_all() || destination.is_all() ||
      source.list().size() != destination.list().size()) {
    fail<ShapeError>("moveaxis: axes {} do not match destinations {}", source.list(),
                     destination.list());
  }
  Shape order = Shape::filled(rank, -1);
  for (int i = 0; i < source.list().size(); ++i) {
    order[resolve_axis("moveaxis", destination.list()[i], rank)] =
        resolve_axis("moveaxis", source.list()[i], rank);
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (!moved.contains(axis)) *std::ranges::find(order, -1) = axis;
  }
  return permute_dims(std::move(x), order);
}

Tensor matrix_transpose(Tensor x) {
  const int rank = x.ndim();
  if (rank < 2) fail<ShapeError>("matrix_transpose: shape {} has fewer than two axes", x.shape());
  Shape order = counting_up(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return permute_dims(std::move(x), order);
}

Tensor Tensor::T() const& { return Tensor(*this).T(); }

Tensor Tensor::T() && {
  Shape order = counting_up(ndim());
  std::ranges::reverse(order);
  return permute_dims(std::move(*this), order);
}

Tensor squeeze(Tensor x, const Axes& axes) {
  const AxisSet chosen = resolve_axes("squeeze", axes, x.ndim());
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    if (chosen.contains(axis) && extent == 1) continue;
    if (chosen.contains(axis) && !axes.is_all()) {
      fail<ShapeError>("squeeze: axis {} of {} has {} elements, not one", axis, x.shape(), extent);
    }
    shape.push_back(extent);
  }
  return reshape(std::move(x), shape);
}

Tensor expand_dims(Tensor x, const Axes& axes) {
  const int rank = x.ndim() + axes.list().size();
  check_shape("expand_dims", Shape::filled(rank, 1));
  if (axes.is_all()) fail<ShapeError>("expand_dims: the new axes must be named");
  const AxisSet added = resolve_axes("expand_dims", axes, rank);
  Shape shape = x.shape();
  for (int axis = 0; axis < rank; ++axis) {
    if (added.contains(axis)) shape.insert(axis, 1);
  }
  return reshape(std::move(x), shape);
}

Tensor flip(Tensor x, const Axes& axes) {
  const AxisSet chosen = resolve_axes("flip", axes, x.ndim());
  Window window = whole_window(x.shape());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (chosen.contains(axis)) window[axis] = {window[axis].count - 1, window[axis].count, -1};
  }
  return primitive::view(std::move(x), [&](const Layout& from) { return windowed(from, window); });
}

Tensor diagonal(Tensor x, std::int64_t offset, int axis1, int axis2) {
  resolve_axes("diagonal", {axis1, axis2}, x.ndim());
  const int down = resolve_axis("diagonal", axis1, x.ndim());
  const int across = resolve_axis("diagonal", axis2, x.ndim());
  offset = std::clamp(offset, -x.shape()[down], x.shape()[across]);
  const std::int64_t row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t column = std::max<std::int64_t>(offset, 0);
  const std::int64_t length = std::min(x.shape()[down] - row, x.shape()[across] - column);
  return primitive::view(std::move(x), [&](const Layout& from) {
    Layout layout = from;
    layout.offset += row * from.strides[down] + column * from.strides[across];
    layout.erase(std::max(down, across));
    layout.erase(std::min(down, across));
    layout.append(length, from.strides[down] + from.strides[across]);
    return layout;
  });
}

Tensor broadcast_to(Tensor x, const Shape& shape) {
  if (shape == x.shape()) return x;
  check_shape("broadcast_to", shape);
  if (!broadcasts_to(x.shape(), shape)) {
    fail<ShapeError>("broadcast_to: cannot broadcast {} to {}", x.shape(), shape);
  }
  return primitive::view(std::move(x),
                         [&](const Layout& from) { return broadcast_layout(from, shape); });
}

std::vector<Tensor> broadcast_arrays(std::vector<Tensor> tensors) {
  Shape shape;
  for (const Tensor& x : tensors) shape = broadcast("broadcast_arrays", shape, x.shape());
  for (Tensor& x : tensors) x = broadcast_to(std::move(x), shape);
  return tensors;
}

std::vector<Tensor> unstack(const Tensor& x, int axis) {
  std::vector<Tensor> parts(x.shape()[resolve_axis("unstack", axis, x.ndim())]);
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = select(x, axis, i);
  return parts;
}

std::vector<Tensor> split(const Tensor& x, std::int64_t sections, int axis) {
  const std::int64_t extent = x.shape()[resolve_axis("split", axis, x.ndim())];
  if (sections < 1 || extent % sections != 0) {
    fail<ShapeError>("split: {} elements do not make {} equal parts", extent, sections);
  }
  std::vector<std::int64_t> positions;
  for (std::int64_t part = 1; part < sections; ++part)
    positions.push_back(extent / sections * part);
  return split(x, positions, axis);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis) {
  std::vector<Index> indices(resolve_axis("split", axis, x.ndim()) + 1, Slice());
  std::vector<Tensor> parts;
  std::optional<std::int64_t> start;
  for (std::size_t part = 0; part <= positions.size(); ++part) {
    const auto stop = part < positions.size() ? std::optional(positions[part]) : std::nullopt;
    indices.back() = Slice(std::exchange(start, stop), stop);
    parts.push_back(subscript(x, indices));
  }
  return parts;
}

std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> positions,
                          int axis) {
  return split(x, std::vector(positions), axis);
}

Tensor contiguous(Tensor x) {
  graph::Ref& node = TensorAccess::node(x);
  const graph::Lock lock(node);
  const graph::Node& values = graph::all_examples(*node);
  // It is the same tensor, so it keeps its history.
  if (has_layout(values.kind) && !is_row_major(values.layout))
    node = mapping::batched(std::move(node),
                            [](graph::Ref all) { return graph::copy(std::move(all)); });
  return x;
}

Tensor detail::compacted(Tensor x) {
  graph::Ref& node = TensorAccess::node(x);
  node = mapping::batched(std::move(node),
                          [](graph::Ref all) { return graph::compacted(std::move(all)); });
  return x;
}

Tensor copy(Tensor x) {
  if (!x.requires_grad()) {
    if (graph::Ref copied = graph::try_copy(node_of(x)); copied.get() != nullptr)
      return wrap(std::move(copied));
  }
  return detail::compacted(primitive::copy(std::move(x)));
}

}  // namespace plait

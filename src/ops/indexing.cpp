// Reading and writing through subscripts.
#include "plait/indexing.h"

#include <limits>
#include <string>
#include <utility>

#include "base/fail.h"
#include "graph/check.h"
#include "graph/direct_access.h"
#include "graph/sharing.h"
#include "ops/binning.h"
#include "ops/subscript.h"
#include "plait/autograd.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {
namespace {

using primitive::ScatterMode;

/// The layout of the result's sliced axes.
Layout sliced_layout(const Layout& whole, const Subscript& subscript) {
  const Layout window = windowed(whole, subscript.window);
  Layout layout{subscript.sliced, subscript.sources, window.offset};
  for (std::int64_t& entry : layout.strides) {
    entry = entry < 0 ? 0 : window.strides[static_cast<int>(entry)];
  }
  return layout;
}

Tensor clamped(std::string_view name, Tensor i, std::int64_t extent) {
  Tensor bound = as_tensor(name, extent, i.dtype(), *node_of(i)->graph);
  return primitive::map(name, kernel::Op::resolve_index, std::move(i), std::move(bound));
}

/// The largest of 2 * i over indices i >= 0, and -2 * i - 1 over the rest.
Tensor furthest_of(Tensor i) {
  const DType dtype = nearest(uint64, i);
  return max(astype(primitive::map(kernel::Op::zigzag, std::move(i)), dtype));
}

/// The index tensors as one: positions among the picked axes in row-major order.
Tensor flat_indices(std::string_view name, const Tensor& x, const Subscript& subscript) {
  Tensor flat;
  for (const auto& [given, axis] : subscript.pickers) {
    check_same_device(name, *node_of(x), *node_of(given));
    Tensor i =
        axis < 0 ? given : checked(name, x, axis, given, element_count(subscript.picked) > 0);
    flat = flat.has_value() ? std::move(flat) * (axis < 0 ? 1 : x.shape()[axis]) + std::move(i)
                            : std::move(i);
  }
  return flat;
}

/// The axes that index tensors pick from.
Shape picked_axes(const Subscript& subscript) {
  Shape axes;
  for (const Subscript::Picker& picker : subscript.pickers) {
    if (picker.axis >= 0) axes.push_back(picker.axis);
  }
  return axes;
}

/// The result's axes, with those of the index tensors first.
Shape picked_first(const Subscript& subscript) {
  Shape order;
  for (int axis = 0; axis < subscript.sliced.size() + subscript.picked.size(); ++axis) {
    const int offset = axis - subscript.position;
    order.insert(offset >= 0 && offset < subscript.picked.size() ? offset : axis, axis);
  }
  return order;
}

AxisSet set_of(const Shape& axes) {
  AxisSet set;
  for (const int axis : axes) set.insert(axis);
  return set;
}

Tensor read(std::string_view name, Tensor x, std::span<const Index> indices) {
  if (is_plain(indices)) {
    return primitive::view(std::move(x),
                           [&](const Layout& from) { return subscripted(name, from, indices); });
  }
  if (indices.size() == 1) {
    if (Tensor picked = try_take(x, indices[0].tensor(), graph::Duration::any); picked.has_value())
      return picked;
  }
  const Subscript subscript(name, x.shape(), indices);
  const int after = subscript.sliced.size() - subscript.position;
  Tensor picks =
      reshape(flat_indices(name, x, subscript), joined(subscript.picked, Shape::filled(after, 1)));

  // The source gets the result's axes, with room for the picked ones, and then one axis to pick
  // from.
  Shape shape = subscript.sliced;
  for (int i = 0; i < subscript.picked.size(); ++i) shape.insert(subscript.position, 1);
  shape.push_back(1);
  const Shape axes = picked_axes(subscript);
  tape::Entry entry(x);
  if (entry) {
    entry.set(tape::Take{windowed(row_major(x.shape()), subscript.window), set_of(axes),
                         picked_first(subscript)},
              picks);
  }
  x = detach(std::move(x));
  for (const int axis : axes) shape.back() *= x.shape()[axis];
  Tensor source = primitive::view(std::move(x), [&](const Layout& from) {
    Layout layout = sliced_layout(from, subscript);
    for (const int axis : axes) layout.append(from.shape[axis], from.strides[axis]);
    return layout;
  });
  source =
      primitive::view(std::move(source), [&](const Layout& from) { return reshaped(from, shape); });
  return entry.finish(primitive::gather(std::move(source), std::move(picks)));
}

/// The value in the target's dtype, broadcast to `shape`. As in NumPy, it may have extra leading
/// axes of extent one. Throws if it depends on a check that fails.
Tensor fitted_to(const Tensor& target, Operand value, const Shape& shape) {
  graph::Graph& graph = common_graph("at", target, value);
  Tensor x = as_tensor("at", std::move(value), target.dtype(), graph);
  Shape own = x.shape();
  while (own.size() > shape.size() && own[0] == 1) own.erase(0);
  if (!broadcasts_to(own, shape)) {
    fail<ShapeError>("at: cannot write shape {} to a part of shape {}", x.shape(), shape);
  }
  graph::verify_before_write(node_of(target), node_of(x));
  return broadcast_to(reshape(std::move(x), own), shape);
}

void scatter(std::string_view name, Tensor& target, const Layout& view, const Subscript& subscript,
             Tensor values, ScatterMode mode = ScatterMode::last_wins) {
  const std::int64_t count = element_count(subscript.picked);
  const Tensor like = primitive::constant(target.device(), target.dtype(), view.shape, 0);
  Tensor picks = reshape(flat_indices(name, like, subscript), {count});
  // What is added to is a new tensor, which may depend on a failure as any result does.
  if (mode != ScatterMode::add) graph::verify_before_write(node_of(target), node_of(picks));

  const AxisSet indexed = set_of(picked_axes(subscript));
  Shape shape{count};
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (!indexed.contains(axis)) shape.push_back(subscript.window[axis].count);
  }
  primitive::scatter(target, windowed(view, subscript.window), indexed, std::move(picks),
                     reshape(permute_dims(std::move(values), picked_first(subscript)), shape),
                     mode);
}

/// One number written under one mask needs no count, and so fuses.
bool is_number_under_mask(const Shape& shape, std::span<const Index> indices,
                          const Operand& value) {
  if (indices.size() != 1 || indices[0].kind() != Index::Kind::tensor) return false;
  const Tensor& mask = indices[0].tensor();
  return mask.dtype() == bool_ && mask.ndim() <= shape.size() &&
         mask.shape() == sub_shape(shape, 0, mask.ndim()) &&
         (value.is_scalar() || value.tensor().size() == 1);
}

graph::Duration duration_unless(bool fuses) {
  return fuses ? graph::Duration::brief : graph::Duration::any;
}

Tensor under_mask(Tensor x, const Tensor& mask, Operand number) {
  const Shape shape = joined(mask.shape(), Shape::filled(x.ndim() - mask.ndim(), 1));
  Tensor value = fitted_to(x, std::move(number), {});
  return where(reshape(mask, shape), std::move(value), std::move(x));
}

void write(Tensor& target, std::span<const Index> indices, Operand value) {
  const bool fuses = is_number_under_mask(target.shape(), indices, value);
  if (try_write(target, nullptr, indices, value, duration_unless(fuses))) return;
  if (fuses) {
    tape::assign(target, under_mask(target, indices[0].tensor(), std::move(value)));
    return;
  }
  const Subscript subscript("at", target.shape(), indices);
  Tensor values = fitted_to(target, std::move(value), subscript.shape());
  if (!subscript.pickers.empty()) {
    scatter("at", target, row_major(target.shape()), subscript, std::move(values));
    return;
  }
  Shape shape;
  for (const Range& range : subscript.window) shape.push_back(range.count);
  primitive::write(target, subscript.window, reshape(std::move(values), shape));
}

std::vector<Index> along(std::string_view name, const Tensor& x, int axis, Index index) {
  std::vector<Index> indices(resolve_axis(name, axis, x.ndim()), Slice());
  indices.push_back(std::move(index));
  return indices;
}

}  // namespace

Tensor checked(std::string_view name, const Tensor& x, int axis, const Tensor& given, bool used,
               bool wraps) {
  const std::int64_t extent = x.shape()[axis];
  if (extent == 0 && used) fail<IndexError>("{}: axis {} has no elements to pick", name, axis);
  const DType dtype = index_dtype(x);
  const Tensor bounded =
      given.dtype() == nearest(uint64, x) ? minimum(given, iinfo(dtype).max) : given;
  Tensor i = clamped(name, astype(bounded, dtype), extent);
  if (used && !graph::are_seen_below(node_of(given), extent)) {
    Tensor wide = astype(bounded, dtype);
    // A negative index that is refused counts as `extent` further out.
    if (!wraps) wide = where(wide < 0, maximum(wide, iinfo(dtype).min + extent) - extent, wide);
    Tensor furthest = furthest_of(std::exchange(wide, {}));
    const auto raise = [operation = std::string(name), axis, extent, wraps](std::uint64_t worst) {
      const auto half = static_cast<std::int64_t>(worst / 2);
      const std::int64_t index = worst % 2 == 0 ? half : -half - 1 + (wraps ? 0 : extent);
      fail<IndexError>("{}: index {} is out of range for axis {}, which has {} elements", operation,
                       index, axis, extent);
    };
    graph::add_check(*node_of(i), take_node(furthest), 2 * extent, raise);
  }
  return i;
}

Tensor gathered_along(Tensor x, int axis, Tensor picks) {
  Tensor source = primitive::view(std::move(x), [&](Layout layout) {
    layout.append(layout.shape[axis], layout.strides[axis]);
    layout.shape[axis] = 1;
    return layout;
  });
  return primitive::gather(std::move(source), std::move(picks));
}

void write_to_view(Tensor& target, const Layout& view, std::span<const Index> indices,
                   Operand value) {
  const bool fuses = is_number_under_mask(view.shape, indices, value);
  if (try_write(target, &view, indices, value, duration_unless(fuses))) return;
  if (fuses) {
    Tensor values =
        under_mask(primitive::view_at(target, view), indices[0].tensor(), std::move(value));
    write_to_view(target, view, {}, std::move(values));
    return;
  }
  if (is_plain(indices)) {
    const Layout place = subscripted("at", view, indices);
    primitive::write_at(target, place, fitted_to(target, std::move(value), place.shape));
    return;
  }
  const Subscript subscript("at", view.shape, indices);
  scatter("at", target, view, subscript, fitted_to(target, std::move(value), subscript.shape()));
}

bool try_write(Tensor& target, const Layout* view, std::span<const Index> indices, Operand& value,
               graph::Duration duration) {
  graph::Ref& node = TensorAccess::node(target);
  graph::Graph& graph = *node->graph;
  const bool has_tensor = !is_plain(indices);
  if (target.requires_grad() || target.size() == 0 || graph::is_shared(node) ||
      (has_tensor && indices.size() > 1))
    return false;
  if (is_mapped(target) || (has_tensor && is_mapped(indices[0].tensor()))) return false;
  if (!value.is_scalar() && (value.tensor().requires_grad() || is_mapped(value.tensor()) ||
                             node_of(value.tensor())->graph != &graph))
    return false;

  std::optional<Layout> whole;
  const Layout& within = view != nullptr ? *view : whole.emplace(row_major(target.shape()));
  const Layout place = has_tensor ? within : subscripted("at", within, indices);
  const bool is_on_gpu = !graph.context().properties().is_host;
  if (is_on_gpu && (has_tensor || place.rank() > 0)) return false;
  if (value.is_scalar() || value.tensor().dtype() != target.dtype())
    value = as_tensor("at", std::move(value), target.dtype(), graph);
  const graph::Ref& source = node_of(value.tensor());
  if (is_on_gpu) return graph::try_write_constant(node, place.offset, source);
  if (has_tensor)
    return graph::try_put(node, place, node_of(indices[0].tensor()), source, duration);
  if (element_count(place.shape) == 0) return broadcasts_to(source->shape(), place.shape);
  // A whole tensor takes the value as it is, pending or not.
  if (view == nullptr && place == within && source->shape() == place.shape) {
    node = source;
    return true;
  }
  return broadcasts_to(source->shape(), place.shape) && graph::try_write(node, place, source);
}

Tensor try_take(const Tensor& x, const Tensor& indices, graph::Duration duration) {
  if (x.requires_grad() || is_mapped(x) || is_mapped(indices)) return {};
  return wrap(graph::try_take(node_of(x), node_of(indices), duration));
}

Tensor subscript(Tensor x, std::span<const Index> indices) {
  return read("index", std::move(x), indices);
}

Tensor Tensor::operator[](const Index& index) const& { return subscript(*this, {&index, 1}); }
Tensor Tensor::operator[](const Index& index) && {
  return subscript(std::move(*this), {&index, 1});
}

Tensor Tensor::operator[](std::initializer_list<Index> indices) const& {
  return subscript(*this, indices);
}

Tensor Tensor::operator[](std::initializer_list<Index> indices) && {
  return subscript(std::move(*this), indices);
}

Tensor select(Tensor x, int axis, std::int64_t position) {
  const std::vector<Index> indices = along("select", x, axis, position);
  return read("select", std::move(x), indices);
}

Tensor take(Tensor x, Tensor indices, int axis) {
  if (!is_integer(indices.dtype()))
    fail<IndexError>("take: indices are integers, not {}", indices.dtype());
  const std::vector<Index> entries = along("take", x, axis, std::move(indices));
  return read("take", std::move(x), entries);
}

Tensor take_along_axis(Tensor x, Tensor indices, int axis) {
  constexpr std::string_view kName = "take_along_axis";
  const int picked = resolve_axis(kName, axis, x.ndim());
  check_same_device(kName, *node_of(x), *node_of(indices));
  if (!is_integer(indices.dtype()))
    fail<IndexError>("{}: indices are integers, not {}", kName, indices.dtype());
  Shape others = x.shape();
  others[picked] = 1;
  if (indices.ndim() != x.ndim() || !can_broadcast(others, indices.shape())) {
    fail<ShapeError>("{}: indices of shape {} do not fit shape {}", kName, indices.shape(),
                     x.shape());
  }
  const bool used = indices.size() > 0 && element_count(others) > 0;
  Tensor picks = checked(kName, x, picked, std::exchange(indices, {}), used);
  return gathered_along(std::move(x), picked, std::move(picks));
}

Tensor index_add(Tensor x, Tensor indices, Operand values, int axis) {
  constexpr std::string_view kName = "index_add";
  if (!is_integer(indices.dtype()))
    fail<IndexError>("{}: indices are integers, not {}", kName, indices.dtype());
  const std::vector<Index> entries = along(kName, x, axis, std::move(indices));
  const Subscript subscript(kName, x.shape(), entries);
  const DType dtype = promote(x, values);
  const DType wide = scatter_add_type(dtype);
  graph::Graph& graph = common_graph(kName, x, values);
  Tensor terms = as_tensor(kName, std::move(values), dtype, graph);
  if (!broadcasts_to(terms.shape(), subscript.shape())) {
    fail<ShapeError>("{}: cannot add shape {} to a part of shape {}", kName, terms.shape(),
                     subscript.shape());
  }
  Tensor sums = astype(astype(std::move(x), dtype), wide);
  scatter(kName, sums, row_major(sums.shape()), subscript,
          broadcast_to(astype(std::move(terms), wide), subscript.shape()), ScatterMode::add);
  return astype(std::move(sums), dtype);
}

// NOLINTNEXTLINE(misc-unconventional-assign-operator): there is nothing to chain.
void Selection::operator=(Operand value) && { write(*target_, indices_, std::move(value)); }

void Selection::update(Tensor& (Tensor::*operation)(Operand) &, Operand value) {
  Tensor part = read("at", *target_, indices_);
  (part.*operation)(std::move(value));
  write(*target_, indices_, std::move(part));
}

void Selection::operator+=(Operand value) && { update(&Tensor::operator+=, std::move(value)); }
void Selection::operator-=(Operand value) && { update(&Tensor::operator-=, std::move(value)); }
void Selection::operator*=(Operand value) && { update(&Tensor::operator*=, std::move(value)); }
void Selection::operator/=(Operand value) && { update(&Tensor::operator/=, std::move(value)); }
void Selection::operator%=(Operand value) && { update(&Tensor::operator%=, std::move(value)); }
void Selection::operator&=(Operand value) && { update(&Tensor::operator&=, std::move(value)); }
void Selection::operator|=(Operand value) && { update(&Tensor::operator|=, std::move(value)); }
void Selection::operator^=(Operand value) && { update(&Tensor::operator^=, std::move(value)); }
void Selection::operator<<=(Operand value) && { update(&Tensor::operator<<=, std::move(value)); }
void Selection::operator>>=(Operand value) && { update(&Tensor::operator>>=, std::move(value)); }

}  // namespace plait

#include "tensor/primitives.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "tensor/access.h"
#include "tensor/mapped_rules.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait::primitive {
namespace {

using graph::Kind;

Tensor unary(const graph::Operation& operation, Tensor& x) {
  graph::Ref input = take_node(x);
  // The new node keeps the input, and so its shape, alive.
  const Shape& shape = input->shape();
  return wrap(mapping::record(operation, shape, {&input, 1}));
}

/// For an operation whose derivative needs no value.
template <class Rule>
Tensor linear(Rule rule, const graph::Operation& operation, Tensor& x) {
  tape::Entry entry(x);
  if (entry) entry.set(rule);
  return entry.finish(unary(operation, x));
}

template <class... Inputs>
Tensor broadcasting(std::string_view name, const graph::Operation& operation, Inputs&... tensors) {
  std::array inputs{take_node(tensors)...};
  const Shape* shape = &inputs[0]->shape();
  Shape larger;
  for (const graph::Ref& input : std::span(inputs).subspan(1)) {
    check_same_device(name, *inputs[0], *input);
    if (input->shape().empty() || input->shape() == *shape) continue;
    larger = broadcast(name, *shape, input->shape());
    shape = &larger;
  }
  return wrap(mapping::record(operation, *shape, inputs));
}

}  // namespace

Tensor constant(Device device, DType dtype, const Shape& shape, const Scalar& value) {
  return wrap(graph::constant(graph::Graph::of(device), dtype, shape, value));
}

Tensor iota(Device device, const Shape& shape) {
  return wrap(graph::iota(graph::Graph::of(device), shape));
}

Tensor unwritten(Device device, DType dtype, const Shape& shape) {
  return wrap(graph::unwritten(graph::Graph::of(device), dtype, shape));
}

Tensor map(Op op, Tensor x) {
  tape::Entry entry(x);
  if (entry) entry.set_map(op, x);
  return entry.finish(unary({Kind::map, x.dtype(), op}, x));
}

Tensor map(std::string_view name, Op op, Tensor a, Tensor b) {
  if (is_comparison(op)) return broadcasting(name, {Kind::map, bool_, op}, a, b);
  tape::Entry entry(a, b);
  if (entry) entry.set_map(op, a, b);
  return entry.finish(broadcasting(name, {Kind::map, a.dtype(), op}, a, b));
}

Tensor where(std::string_view name, Tensor condition, Tensor yes, Tensor no) {
  tape::Entry entry(yes, no);
  if (entry) entry.set(tape::Map{Op::where}, condition);
  return entry.finish(broadcasting(name, {Kind::map, yes.dtype(), Op::where}, condition, yes, no));
}

Tensor cast(Tensor x, DType dtype) {
  return linear(tape::Identity{}, {Kind::map, dtype, Op::cast}, x);
}

Tensor real(Tensor z) { return linear(tape::Identity{}, {Kind::real, real_type(z.dtype())}, z); }
Tensor imag(Tensor z) { return linear(tape::Imag{}, {Kind::imag, real_type(z.dtype())}, z); }

Tensor complex(Tensor real, Tensor imag) {
  tape::Entry entry(real, imag);
  if (entry) entry.set(tape::Complex{});
  return entry.finish(
      broadcasting("complex", {Kind::complex, complex_type(real.dtype())}, real, imag));
}

Tensor copy(Tensor x) { return linear(tape::Identity{}, {Kind::copy, x.dtype()}, x); }

Tensor view(Tensor x, graph::Relayout relayout) {
  tape::Entry entry(x);
  if (entry) entry.set(tape::View{relayout(row_major(x.shape())).value_or(Layout())});
  return entry.finish(wrap(mapping::view(take_node(x), relayout)));
}

Tensor view_at(Tensor x, const Layout& place) {
  return view(std::move(x), [&](const Layout& whole) -> std::optional<Layout> {
    if (!is_row_major(whole)) return std::nullopt;
    return Layout{place.shape, place.strides, place.offset + whole.offset};
  });
}

Tensor reduce(Op op, Tensor x, AxisSet axes, const Shape& shape) {
  tape::Entry entry(x);
  if (entry) entry.set(tape::Reduce{op, axes});
  if (entry && op != Op::sum) entry.save(x);
  if (entry && (op == Op::min || op == Op::max)) entry.save_output();
  const graph::Operation operation{Kind::reduce, finds_position(op) ? index_dtype(x) : x.dtype(),
                                   op, axes};
  graph::Ref input = take_node(x);
  return entry.finish(wrap(mapping::record(operation, shape, {&input, 1})));
}

Tensor gather(Tensor source, Tensor indices) {
  tape::Entry entry(source);
  if (entry) entry.set(tape::Gather{}, indices);
  const Shape shape =
      broadcast("take", sub_shape(source.shape(), 0, source.ndim() - 1), indices.shape());
  const graph::Operation operation{Kind::gather, source.dtype(), Op::gather};
  std::array inputs{take_node(source), take_node(indices)};
  return entry.finish(wrap(mapping::record(operation, shape, inputs)));
}

Tensor concat(Tensors pieces, int axis, const Shape& shape) {
  tape::Entry entry(pieces);
  if (entry) {
    tape::Concat rule{axis};
    for (const Tensor& x : pieces) rule.extents.push_back(x.shape(axis));
    entry.set(std::move(rule));
  }
  std::vector<graph::Ref> nodes;
  nodes.reserve(pieces.size());
  for (Tensor& x : pieces) nodes.push_back(take_node(x));
  return entry.finish(wrap(mapping::concat(nodes, axis, shape)));
}

Tensor mapped(Tensor examples, mapping::Level level) {
  tape::Entry entry(examples);
  if (entry) entry.set(tape::Mapped{level});
  return entry.finish(wrap(mapping::mapped(take_node(examples), level)));
}

Tensor unmapped(Tensor x, mapping::Level level) {
  if (std::ranges::count(mapping::levels_of(*node_of(x)), level) == 0) {
    const Shape shape = mapping::with_examples(x.shape(), level);
    return view(std::move(x), [&](const Layout& from) { return broadcast_layout(from, shape); });
  }
  tape::Entry entry(x);
  if (entry) entry.set(tape::Unmapped{level});
  return entry.finish(wrap(mapping::unmapped(take_node(x), level)));
}

Tensor scan(Op op, Tensor x, int axis) {
  tape::Entry entry(x);
  if (entry) entry.set(tape::Scan{op, axis});
  if (entry && op == Op::prod) entry.save(x);
  return entry.finish(wrap(mapping::scan(op, take_node(x), axis)));
}

Tensor set_positions(Tensor mask, std::int64_t count) {
  return wrap(graph::set_positions(take_node(mask), count));
}

std::array<Tensor, 2> sort(Tensor x, bool descending, bool with_indices) {
  tape::Entry entry(x);
  auto [values, indices] =
      mapping::sort(take_node(x), descending, with_indices || static_cast<bool>(entry));
  if (entry) entry.set(tape::Sort{}, wrap(indices));
  return {entry.finish(wrap(std::move(values))), wrap(std::move(indices))};
}

void write(Tensor& target, const Window& window, Tensor value) {
  tape::Entry entry(target, value);
  if (entry) entry.set(tape::Write{windowed(row_major(target.shape()), window)});
  mapping::write(TensorAccess::node(target), window, take_node(value));
  entry.attach(target);
}

void write_at(Tensor& target, const Layout& place, Tensor value) {
  if (value.size() == 0) return;
  tape::Entry entry(target, value);
  if (entry) entry.set(tape::Write{place});
  mapping::write_at(TensorAccess::node(target), place, take_node(value));
  entry.attach(target);
}

void scatter(Tensor& target, const Layout& place, AxisSet indexed, Tensor indices, Tensor values,
             ScatterMode mode) {
  tape::Entry entry(target, values);
  if (entry) entry.set(tape::Scatter{place, indexed, mode == ScatterMode::add}, indices);
  mapping::scatter(TensorAccess::node(target), place, indexed, take_node(indices),
                   take_node(values), mode);
  entry.attach(target);
}

}  // namespace plait::primitive

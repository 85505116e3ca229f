#include "tensor/primitives.h"

#include <array>
#include <utility>

#include "base/dtypes.h"
#include "graph/write.h"
#include "tensor/access.h"
#include "tensor/promotion.h"

namespace plait::primitive {
namespace {

using graph::Kind;

Tensor unary(const graph::Operation& operation, Tensor& x) {
  graph::Ref input = take_node(x);
  // The new node keeps the input, and so its shape, alive.
  const Shape& shape = input->shape();
  return wrap(graph::record(operation, shape, {&input, 1}));
}

template <class... Tensors>
Tensor broadcasting(std::string_view name, const graph::Operation& operation, Tensors&... tensors) {
  std::array inputs{take_node(tensors)...};
  const Shape* shape = &inputs[0]->shape();
  Shape larger;
  for (const graph::Ref& input : std::span(inputs).subspan(1)) {
    check_same_device(name, *inputs[0], *input);
    if (input->shape().empty() || input->shape() == *shape) continue;
    larger = broadcast(name, *shape, input->shape());
    shape = &larger;
  }
  return wrap(graph::record(operation, *shape, inputs));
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

Tensor map(Op op, Tensor x) { return unary({Kind::map, x.dtype(), op}, x); }

Tensor map(std::string_view name, Op op, Tensor a, Tensor b) {
  return broadcasting(name, {Kind::map, is_comparison(op) ? bool_ : a.dtype(), op}, a, b);
}

Tensor where(std::string_view name, Tensor condition, Tensor yes, Tensor no) {
  return broadcasting(name, {Kind::map, yes.dtype(), Op::where}, condition, yes, no);
}

Tensor cast(Tensor x, DType dtype) { return unary({Kind::map, dtype, Op::cast}, x); }

Tensor real(Tensor z) { return unary({Kind::real, real_type(z.dtype())}, z); }
Tensor imag(Tensor z) { return unary({Kind::imag, real_type(z.dtype())}, z); }

Tensor complex(Tensor real, Tensor imag) {
  return broadcasting("complex", {Kind::complex, complex_type(real.dtype())}, real, imag);
}

Tensor copy(Tensor x) { return wrap(graph::copy(take_node(x))); }

Tensor view(Tensor x, graph::Relayout relayout) {
  return wrap(graph::view(take_node(x), relayout));
}

Tensor reduce(Op op, Tensor x, AxisSet axes, const Shape& shape) {
  const graph::Operation operation{Kind::reduce, finds_position(op) ? index_dtype(x) : x.dtype(),
                                   op, axes};
  graph::Ref input = take_node(x);
  return wrap(graph::record(operation, shape, {&input, 1}));
}

Tensor gather(Tensor source, Tensor indices) {
  const Shape shape =
      broadcast("take", sub_shape(source.shape(), 0, source.ndim() - 1), indices.shape());
  const graph::Operation operation{Kind::gather, source.dtype(), Op::gather};
  std::array inputs{take_node(source), take_node(indices)};
  return wrap(graph::record(operation, shape, inputs));
}

Tensor contract(std::string_view name, Tensor a, Tensor b, const graph::ContractionForm& form) {
  Shape shape;
  for (const graph::ContractionAxis& axis : form.axes.first(form.rank))
    shape.push_back(axis.extent(a.shape(), b.shape()));
  check_shape(name, shape);
  return wrap(graph::contract(take_node(a), take_node(b), form, shape));
}

Tensor scan(Op op, Tensor x, int axis) { return wrap(graph::scan(op, take_node(x), axis)); }

Tensor set_positions(Tensor mask, std::int64_t count) {
  return wrap(graph::set_positions(take_node(mask), count));
}

std::array<Tensor, 2> sort(Tensor x, bool descending, bool with_indices) {
  auto [values, indices] = graph::sort(take_node(x), descending, with_indices);
  return {wrap(std::move(values)), wrap(std::move(indices))};
}

void write(Tensor& target, const Window& window, Tensor value) {
  graph::write(TensorAccess::node(target), window, take_node(value));
}

void scatter(Tensor& target, const Window& window, AxisSet indexed, Tensor indices, Tensor values,
             bool is_distinct) {
  graph::scatter(TensorAccess::node(target), window, indexed, take_node(indices), take_node(values),
                 is_distinct);
}

}  // namespace plait::primitive

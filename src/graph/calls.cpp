#include "graph/calls.h"

#include <bit>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "graph/evaluate.h"
#include "graph/pending_limits.h"
#include "graph/queueing.h"
#include "graph/record.h"

namespace plait::graph {
namespace {

/// Roughly, for each element of a sort.
constexpr double kOperationsToSort = 64;

/// The same values, which will be row-major once they are stored.
Ref in_order(Ref node) {
  const bool is_scattered = has_layout(node->kind) && !is_row_major(node->layout);
  return node->kind == Kind::constant || is_scattered ? copy(std::move(node)) : std::move(node);
}

}  // namespace

Ref record_call(planner::Call call, DType dtype, const Shape& shape,
                std::initializer_list<Node*> inputs) {
  Graph& graph = *(*inputs.begin())->graph;
  relieve_memory(graph);
  Ref node = make_call(graph, std::move(call), dtype, shape);
  for (Node* input : inputs) {
    if (input == nullptr) continue;
    inherit(*node, *input);
    Graph::add_input(*node, *input);
  }
  return node;
}

Ref record_result(Node& call, int port, DType dtype, const Shape& shape) {
  Ref node = call.graph->make(Kind::result, dtype, shape);
  node->port = static_cast<std::uint8_t>(port);
  inherit(*node, call);
  Graph::add_input(*node, call);
  return node;
}

Ref make_call(Graph& graph, planner::Call call, DType dtype, const Shape& shape) {
  Ref node = graph.make(Kind::call, dtype, shape);
  node->call = std::make_unique<planner::Call>(std::move(call));
  return node;
}

Ref scan(kernel::Op op, Ref source, int axis) {
  const Lock lock(source);
  if (source->size == 0 || source->shape()[axis] == 1) return source;
  source = in_order(std::move(source));
  Ref result = record_call(planner::Scan{op, axis}, source->dtype, source->shape(), {source.get()});
  mix_fingerprint(*result, static_cast<unsigned>(op) * max_rank + axis);
  queue_call(*result, 0);
  return result;
}

Ref set_positions(Ref mask, std::int64_t count) {
  const Lock lock(mask);
  const DType dtype = mask->graph->index_dtype();
  if (count == 0) return empty_like(*mask, dtype, {0});
  mask = in_order(std::move(mask));
  Ref result = record_call(planner::SetPositions{}, dtype, {count}, {mask.get()});
  queue_call(*result, 0);
  return result;
}

std::array<Ref, 2> sort(Ref source, bool descending, bool with_indices) {
  const Lock lock(source);
  source = in_order(std::move(source));
  const Shape& shape = source->shape();
  const DType index = source->graph->index_dtype();
  if (source->size == 0) return {source, with_indices ? empty_like(*source, index, shape) : Ref()};
  Ref values = record_call(planner::Sort{descending}, source->dtype, shape, {source.get()});
  mix_fingerprint(*values, descending ? 1 : 0);
  Ref indices = with_indices ? record_result(*values, 1, index, shape) : Ref();
  queue_call(*values, kOperationsToSort * static_cast<double>(source->size));
  return {std::move(values), std::move(indices)};
}

Ref select(Ref source, Range places) {
  const Lock lock(source);
  source = in_order(std::move(source));
  Shape shape = source->shape();
  shape.back() = places.count;
  Ref values =
      record_call(planner::Sort{false, places.start}, source->dtype, shape, {source.get()});
  mix_fingerprint(*values, places.start);
  queue_call(*values, 0);
  return values;
}

std::optional<std::string> lacks(const Ref& node, kernel::Extra extra) {
  const Lock lock(node);
  return node->graph->context().backend().lacks(extra);
}

Factors factorise(kernel::Factorisation::Method method, Ref matrices, std::int64_t vectors,
                  Ref sides) {
  using enum kernel::Factorisation::Method;
  using Port = planner::Factorise::Port;
  const Lock lock(matrices);
  const bool solves = method == lu && vectors > 0;
  matrices = copy(std::move(matrices));
  sides = solves ? copy(std::move(sides)) : Ref();
  const DType dtype = matrices->dtype;
  const Shape& shape = matrices->shape();
  const Shape batch = sub_shape(shape, 0, shape.size() - 2);
  const std::int64_t columns = shape[batch.size()];

  Factors factors{record_call(planner::Factorise{method, vectors}, dtype, shape,
                              {matrices.get(), sides.get()})};
  const auto result = [&](Port port, DType of, const Shape& each) {
    Ref node = record_result(*factors.matrices, port, of, joined(batch, each));
    mix_fingerprint(*node, port);
    return node;
  };
  factors.status = result(Port::status, int32, {});
  if (method != cholesky && method != qr) {
    const DType of = method == lu    ? matrices->graph->index_dtype()
                     : method == eig ? complex_type(dtype)
                                     : real_type(dtype);
    factors.values = result(Port::values, of, {columns});
  }
  if (solves) factors.right = record_result(*factors.matrices, Port::right, dtype, sides->shape());
  if (vectors > 0 && (method == qr || method == svd))
    factors.left = result(Port::left, dtype, {vectors, shape.back()});
  if (vectors > 0 && (method == eig || method == svd))
    factors.right = result(Port::right, dtype, {columns, columns});
  evaluate(*factors.matrices);  // Its kernel needs every result, whether or not that is kept.
  return factors;
}

Ref transform(kernel::Fourier::Form form, Ref source, const Shape& lengths) {
  using enum kernel::Fourier::Form;
  const Lock lock(source);
  const DType dtype = complex_type(source->dtype);
  source = in_order(std::move(source));
  evaluate(*source);
  const kernel::Fourier whole{
      form, dtype, 1, lengths, {source->storage->memory(), source->layout.offset}};
  if (form == to_real || std::bit_cast<std::uintptr_t>(whole.source()) % itemsize(dtype) != 0)
    source = copy(std::move(source));
  Shape shape = source->shape();
  shape.back() = form == to_real ? lengths.back() : whole.terms();
  Ref result = record_call(planner::Transform{form, lengths},
                           form == to_real ? real_type(dtype) : dtype, shape, {source.get()});
  evaluate(*result);  // Its source must not move.
  return result;
}

}  // namespace plait::graph

#include "graph/record.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/backlog.h"
#include "graph/scheduler.h"
#include "kernel/program.h"
#include "plait/settings.h"

namespace plait::graph {
namespace {

using kernel::Op;

Ref empty_like(const Node& source, DType dtype, const Shape& shape) {
  Ref result = unwritten(*source.graph, dtype, shape);
  inherit(*result, source);
  return result;
}

/// Makes the node a stored one in row-major order, and gives its first element.
kernel::Origin stored_in_order(Ref& node) {
  const bool has_layout = node->kind == Kind::stored || node->kind == Kind::view;
  if (node->kind == Kind::constant || (has_layout && !is_row_major(node->layout)))
    node = copy(std::move(node));
  evaluate(*node);
  return {node->storage->memory(), node->layout.offset};
}

/// The same values, row-major in memory that a kernel may overwrite.
Ref expendable(Ref node) {
  node = copy(std::move(node));
  evaluate(*node);
  return node;
}

/// An axis along which one operand stays the same joins the other's group, making one larger
/// product.
kernel::Contraction group_axes(const Layout& a, const Layout& b, const Layout& c,
                               const ContractionForm& form) {
  const auto stride = [](const Layout& of, int axis) {
    return axis < 0 || of.shape[axis] == 1 ? 0 : of.strides[axis];
  };
  kernel::Contraction product{.may_copy = form.may_copy};
  for (int i = 0; i < std::ssize(form.axes); ++i) {
    const ContractionAxis axis = form.axes[i];
    const std::int64_t in_a = stride(a, axis.a);
    const std::int64_t in_b = stride(b, axis.b);
    const bool is_n = in_a == 0 && (in_b != 0 || axis.a < 0);
    kernel::AxisGroup& group = i >= form.rank ? product.k
                               : is_n         ? product.n
                               : in_b == 0    ? product.m
                                              : product.batch;
    group.append(axis.extent(a.shape, b.shape), in_a, in_b, i < form.rank ? c.strides[i] : 0);
  }
  return product;
}

}  // namespace

Ref stored(Graph& graph, DType dtype, runtime::Buffer buffer, const Layout& layout) {
  auto storage = std::make_unique<Storage>(std::move(buffer));
  const Lock lock(graph);
  Ref node = graph.make(Kind::stored, dtype, layout.shape);
  graph.store(*node, std::move(storage), layout);
  return node;
}

Ref unwritten(Graph& graph, DType dtype, const Shape& shape) {
  const Lock lock(graph);
  relieve_memory(graph);
  return stored(graph, dtype, graph.context().allocate(element_count(shape) * itemsize(dtype)),
                row_major(shape));
}

Ref constant(Graph& graph, DType dtype, const Shape& shape, const Scalar& value) {
  if (element_count(shape) == 0) return unwritten(graph, dtype, shape);
  const Lock lock(graph);
  Ref node = graph.make(Kind::constant, dtype, shape);
  with_type(dtype, [&]<class T>() {
    const T typed = convert<T>(value);
    if constexpr (is_complex(dtype_of<T>)) {
      node->value = {kernel::scalar_bits(typed.real()), kernel::scalar_bits(typed.imag())};
    } else if constexpr (is_half(dtype_of<T>)) {
      node->value[0] = kernel::scalar_bits(static_cast<float>(typed));
    } else {
      node->value[0] = kernel::scalar_bits(typed);
    }
  });
  for (const std::uint64_t part : node->value) mix_fingerprint(*node, part);
  return node;
}

std::optional<double> constant_value(const Ref& node) {
  const Lock lock(node);
  if (node->kind != Kind::constant || !is_real_floating(node->dtype)) return std::nullopt;
  const std::uint64_t bits = node->value[0];
  if (node->dtype == float64) return std::bit_cast<double>(bits);
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}

Ref iota(Graph& graph, const Shape& shape) {
  if (element_count(shape) == 0) return unwritten(graph, graph.index_dtype(), shape);
  const Lock lock(graph);
  return graph.make(Kind::iota, graph.index_dtype(), shape);
}

Ref record(const Operation& operation, const Shape& shape, std::span<Ref> inputs) {
  Graph& graph = *inputs[0]->graph;
  const Lock lock(graph);
  const bool is_empty = element_count(shape) == 0;
  Ref node = is_empty ? unwritten(graph, operation.dtype, shape)
                      : graph.make(operation.kind, operation.dtype, shape);
  for (const Ref& input : inputs) inherit(*node, *input);
  if (is_empty) return node;

  node->op = operation.op;
  node->axes = operation.axes;
  mix_fingerprint(*node, static_cast<unsigned>(operation.op));
  if (operation.kind == Kind::reduce)
    mix_fingerprint(*node, std::bit_cast<std::uint64_t>(node->axes));
  if (operation.kind == Kind::copy) node->fingerprint = inputs[0]->fingerprint;
  if (operation.kind == Kind::gather) evaluate(*inputs[0]);
  bool reads_shared_memory = false;
  for (Ref& input : inputs) {
    reads_shared_memory |= input->home.load(std::memory_order_relaxed) != nullptr;
    Graph::add_input(*node, *input);
    graph.drop_handle(*input.take());
  }
  if (reads_shared_memory) graph.context().backend().follow_other_streams();
  if (fusion_enabled() && !reads_shared_memory) {
    limit_backlog(*node);
  } else {
    evaluate(*node);
  }
  return node;
}

Ref copy(Ref source) {
  const Shape shape = source->shape();
  return record({Kind::copy, source->dtype}, shape, {&source, 1});
}

Ref view(Ref source, Relayout relayout) {
  Graph& graph = *source->graph;
  const Lock lock(graph);
  const auto layout_of = [](const Node& node) {
    const bool has_own = node.kind == Kind::stored || node.kind == Kind::view;
    return has_own ? node.layout : row_major(node.shape());
  };
  Layout before = layout_of(*source);
  std::optional<Layout> after = relayout(before);
  if (!after) {
    source = copy(std::move(source));
    before = layout_of(*source);
    after = relayout(before);
    if (!after) internal_error("a view did not fit a row-major layout");
  }
  const Layout& layout = *after;
  if (layout == before) return source;
  if (element_count(layout.shape) == 0) return empty_like(*source, source->dtype, layout.shape);

  const bool is_constant = source->kind == Kind::constant;
  Ref node = graph.make(is_constant ? Kind::constant : Kind::view, source->dtype, layout.shape);
  node->checks = source->checks;
  if (FingerprintScope::is_open()) {
    // Neither the kind of node nor its strides may count: they depend on what has been stored.
    node->fingerprint = source->fingerprint;
    mix_fingerprint(*node, relayout(row_major(source->shape())).value_or(layout));
  }
  if (is_constant) {
    node->value = source->value;
  } else if (source->kind == Kind::stored) {
    graph.store(*node, *source->storage, layout);
  } else {
    Node& input = source->kind == Kind::view ? source->input(0) : *source;
    node->layout = layout;
    node->backlog = source->backlog;
    if (input.uses > (source->kind == Kind::view ? 1 : 0)) node->backlog.count = 0;
    Graph::add_input(*node, input);
  }
  // A parameter may outlive the call, and would look held until then.
  graph.drop_handle(*source.take());
  return node;
}

Ref distinct_view(Ref source) {
  return view(std::move(source), [](const Layout& layout) { return without_broadcast(layout); });
}

Ref contract(Ref a, Ref b, const ContractionForm& form, const Shape& shape) {
  Graph& graph = *a->graph;
  const Lock lock(graph);
  const std::array operands{std::move(a), std::move(b)};
  const Node& left = *operands[0];
  const Node& right = *operands[1];
  const bool has_work = left.size > 0 && right.size > 0;
  if (has_work) evaluate(std::array{operands[0].get(), operands[1].get()});

  const DType dtype = form.is_unrounded ? compute_type(left.dtype) : left.dtype;
  Ref result = has_work ? unwritten(graph, dtype, shape) : constant(graph, dtype, shape, 0);
  for (const Ref& operand : operands) inherit(*result, *operand);
  if (!has_work) return result;
  mix_fingerprint(*result, std::as_bytes(form.axes));

  kernel::Contraction product = group_axes(left.layout, right.layout, result->layout, form);
  product.dtype = left.dtype;
  product.is_unrounded = dtype != left.dtype;
  product.a = {left.storage->memory(), left.layout.offset};
  product.b = {right.storage->memory(), right.layout.offset};
  product.c = {result->storage->memory(), 0};
  graph.context().run(product);
  return result;
}

Ref scan(Op op, Ref source, int axis) {
  const Lock lock(source);
  const Shape shape = source->shape();
  const DType dtype = source->dtype;
  if (source->size == 0 || shape[axis] == 1) return source;
  kernel::Scan scan{
      .op = op == Op::prod && is_complex(dtype) ? Op::complex_prod : op,
      .dtype = is_integer(dtype) ? source->graph->context().nearest(uint64) : real_type(dtype),
      .outer = element_count(sub_shape(shape, 0, axis)),
      .length = shape[axis],
      .inner = element_count(sub_shape(shape, axis + 1, shape.size())),
      .from = stored_in_order(source)};
  if (op == Op::sum && is_complex(dtype)) {
    scan.inner *= 2;
    scan.from.offset *= 2;
  }
  Ref result = empty_like(*source, dtype, shape);
  mix_fingerprint(*result, static_cast<unsigned>(op) * max_rank + axis);
  scan.to = result->storage->memory();
  source->graph->context().run(scan);
  return result;
}

Ref set_positions(Ref mask, std::int64_t count) {
  const Lock lock(mask);
  Ref result = empty_like(*mask, mask->graph->index_dtype(), {count});
  if (count == 0) return result;
  const kernel::Origin from = stored_in_order(mask);
  mask->graph->context().run(kernel::Scan{.dtype = mask->graph->context().nearest(uint64),
                                          .length = mask->size,
                                          .from = from,
                                          .to = result->storage->memory(),
                                          .set_count = count});
  return result;
}

std::array<Ref, 2> sort(Ref source, bool descending, bool with_indices) {
  const Lock lock(source);
  const kernel::Origin from = stored_in_order(source);
  const Shape& shape = source->shape();
  std::array results{
      empty_like(*source, source->dtype, shape),
      with_indices ? empty_like(*source, source->graph->index_dtype(), shape) : Ref()};
  if (source->size == 0) return results;
  for (const Ref& result : results) {
    if (result.get() != nullptr) mix_fingerprint(*result, descending ? 1 : 0);
  }
  source->graph->context().run(kernel::Sort{
      source->dtype, descending, source->size / shape.back(), shape.back(), from,
      results[0]->storage->memory(), with_indices ? results[1]->storage->memory() : nullptr});
  return results;
}

std::optional<std::string> lacks(const Ref& node, kernel::Extra extra) {
  const Lock lock(node);
  return node->graph->context().backend().lacks(extra);
}

Factors factorise(kernel::Factorisation::Method method, Ref matrices, std::int64_t vectors,
                  Ref sides) {
  using enum kernel::Factorisation::Method;
  const Lock lock(matrices);
  Factors factors{expendable(std::move(matrices))};
  const Node& source = *factors.matrices;
  const DType dtype = source.dtype;
  const Shape batch = sub_shape(source.shape(), 0, source.shape().size() - 2);
  const std::int64_t columns = source.shape()[batch.size()];
  const std::int64_t rows = source.shape().back();
  const auto make = [&](DType of, const Shape& each) {
    return empty_like(source, of, joined(batch, each));
  };
  factors.status = make(int32, {});
  if (method != cholesky && method != qr) {
    const DType of = method == lu ? int64 : method == eig ? complex_type(dtype) : real_type(dtype);
    factors.values = make(of, {columns});
  }
  if (vectors > 0) {
    if (method == lu) factors.right = expendable(std::move(sides));
    if (method == qr || method == svd) factors.left = make(dtype, {vectors, rows});
    if (method == eig || method == svd) factors.right = make(dtype, {columns, columns});
    if (method == lu) inherit(*factors.right, source);
  }
  const auto memory = [](const Ref& node) {
    return node.get() == nullptr ? nullptr : node->storage->memory();
  };
  source.graph->context().run(kernel::Factorisation{
      method, dtype, element_count(batch), rows, columns, vectors, memory(factors.matrices),
      memory(factors.values), memory(factors.left), memory(factors.right), memory(factors.status)});
  return factors;
}

Ref transform(kernel::Fourier::Form form, Ref source, const Shape& lengths) {
  using enum kernel::Fourier::Form;
  const Lock lock(source);
  const DType dtype = complex_type(source->dtype);
  Shape shape = source->shape();
  kernel::Fourier fourier{form, dtype,
                          element_count(sub_shape(shape, 0, shape.size() - lengths.size())),
                          lengths, stored_in_order(source)};
  if (form == to_real || std::bit_cast<std::uintptr_t>(fourier.source()) % itemsize(dtype) != 0) {
    source = expendable(std::move(source));
    fourier.from = stored_in_order(source);
  }
  shape.back() = form == to_real ? lengths.back() : fourier.terms();
  Ref result = empty_like(*source, form == to_real ? real_type(dtype) : dtype, shape);
  fourier.to = result->storage->memory();
  source->graph->context().run(fourier);
  return result;
}

}  // namespace plait::graph

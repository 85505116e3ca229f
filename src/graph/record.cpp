#include "graph/record.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/evaluate.h"
#include "graph/pairs.h"
#include "graph/pending_limits.h"
#include "graph/queueing.h"
#include "graph/reporter.h"
#include "kernel/program.h"
#include "plait/settings.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

/// See graph/concat.h.
void prepare_to_read(Node& node) {
  if (node.kind == Kind::concat && planner::to_store_before_reading(node) == &node)
    evaluate_soon(node);
}

/// `twins` has those of the nodes that are marked with `walk`.
Ref twin_of(Node& node, std::uint64_t walk, std::vector<Node*>& twins) {
  Graph& graph = *node.graph;
  Ref twin = graph.make(node.kind, node.dtype, node.shape());
  if (node.kind == Kind::view) twin->layout = node.layout;
  twin->op = node.op;
  twin->source = node.source;
  twin->is_unpacked = node.is_unpacked;
  twin->pending = node.pending;
  twin->checks = node.checks;
  twin->fingerprint = node.fingerprint;
  for (const Edge& edge : node.inputs()) {
    Node& input = *edge.source;
    if (input.arity == 0 || input.mark.walk == walk) {
      Graph::add_input(*twin, input.arity == 0 ? input : *twins[input.mark.index]);
    } else {
      Ref own = twin_of(input, walk, twins);
      Graph::add_input(*twin, *own);
      graph.drop_handle(*own.take());
    }
  }
  node.mark = {walk, static_cast<int>(twins.size())};
  twins.push_back(twin.get());
  return twin;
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

Ref empty_like(const Node& source, DType dtype, const Shape& shape) {
  Ref result = unwritten(*source.graph, dtype, shape);
  inherit(*result, source);
  return result;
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
  node->axis = static_cast<std::uint8_t>(operation.axis);
  mix_fingerprint(*node, static_cast<unsigned>(operation.op) * max_rank + operation.axis);
  if (operation.kind == Kind::reduce)
    mix_fingerprint(*node, std::bit_cast<std::uint64_t>(node->axes));
  if (operation.kind == Kind::copy) node->fingerprint = inputs[0]->fingerprint;
  if (operation.kind == Kind::gather) evaluate_soon(*inputs[0]);
  bool reads_shared_memory = false;
  for (Ref& input : inputs) {
    if (operation.kind != Kind::concat) prepare_to_read(*input);
    reads_shared_memory |= input->home.load(std::memory_order_relaxed) != nullptr;
    Graph::add_input(*node, *input);
    graph.drop_handle(*input.take());
  }
  note_source(*node);
  if (reads_shared_memory) graph.context().backend().follow_other_streams();
  if (fusion_enabled() && !reads_shared_memory) {
    limit_pending_ops(*node);
  } else {
    const Occasion occasion(reads_shared_memory ? "it reads shared memory, which may change"
                                                : "fusion is off");
    evaluate(*node);
  }
  return node;
}

Ref copy(Ref source) {
  const Shape shape = source->shape();
  return record({Kind::copy, source->dtype}, shape, {&source, 1});
}

Ref duplicate(const Ref& formula) {
  const Lock lock(formula);
  if (formula->arity == 0) return formula;
  thread_local std::vector<Node*> twins;
  twins.clear();
  return twin_of(*formula, formula->graph->begin_walk(), twins);
}

Ref before_widening(const Ref& node, DType dtype) {
  if (!is_half(dtype) || node->dtype != float32) return {};
  const Lock lock(node);
  const bool is_widening =
      node->kind == Kind::map && node->op == kernel::Op::cast && node->input(0).dtype == dtype;
  return is_widening ? node->graph->hold(node->input(0)) : Ref();
}

Ref view(Ref source, Relayout relayout) {
  Graph& graph = *source->graph;
  const Lock lock(graph);
  const auto layout_of = [](const Node& node) {
    return has_layout(node.kind) ? node.layout : row_major(node.shape());
  };
  prepare_to_read(*source);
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
    node->pending = source->pending;
    if (input.uses > (source->kind == Kind::view ? 1 : 0)) node->pending.count = 0;
    Graph::add_input(*node, input);
    note_source(*node);
  }
  // A parameter may outlive the call, and would look held until then.
  graph.drop_handle(*source.take());
  return node;
}

Ref distinct_view(Ref source) {
  return view(std::move(source), [](const Layout& layout) { return without_broadcast(layout); });
}

}  // namespace plait::graph

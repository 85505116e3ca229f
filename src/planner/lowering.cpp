// From calls to kernels. A launch's slots are the call's inputs and then its results, in the order
// of their ports, which is how `bind` reads them.
#include "planner/lowering.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <variant>

#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::planner {
namespace {

using kernel::Op;
using kernel::Origin;

struct Lowering {
  const Node& node;
  const Request& request;
  std::vector<Slot>& slots;

  kernel::AnyKernel operator()(const Contract& /*call*/) const {
    internal_error("a product has steps of its own");
  }

  kernel::AnyKernel operator()(const Attend& call) const { return (*this)(call.product); }

  kernel::AnyKernel operator()(const Scan& call) const {
    const Shape& shape = node.shape();
    kernel::Scan scan{
        .op = call.op == Op::prod && is_complex(node.dtype) ? Op::complex_prod : call.op,
        .dtype = is_integer(node.dtype) ? request.limits.widest_unsigned : real_type(node.dtype),
        .outer = element_count(sub_shape(shape, 0, call.axis)),
        .length = shape[call.axis],
        .inner = element_count(sub_shape(shape, call.axis + 1, shape.size()))};
    if (call.op == Op::sum && is_complex(node.dtype)) {
      scan.inner *= 2;
      slots.front().scale = 2;
    }
    return scan;
  }

  kernel::AnyKernel operator()(SetPositions /*call*/) const {
    return kernel::Scan{.dtype = request.limits.widest_unsigned,
                        .length = node.input(0).size,
                        .set_count = node.size};
  }

  kernel::AnyKernel operator()(const Sort& call) const {
    const Node& input = node.input(0);
    const std::int64_t length = input.shape().back();
    kernel::Sort sort{node.dtype, call.descending, input.size / length, length};
    if (node.size < input.size) sort.selected = {call.first, node.shape().back()};
    return sort;
  }

  kernel::AnyKernel operator()(const Scatter& call) const {
    const Layout& values = node.input(1).layout;
    kernel::Scatter scatter{.dtype = node.dtype,
                            .count = node.input(0).size,
                            .mode = call.mode,
                            .value_stride = values.strides[0],
                            .value_rest = sub_shape(values.strides, 1, values.rank())};
    const Layout region = request.destination.value_or(Layout());
    for (int axis = 0; axis < region.rank(); ++axis) {
      (call.indexed.contains(axis) ? scatter.indexed : scatter.rest)
          .append(region.shape[axis], region.strides[axis]);
    }
    if (call.mode == kernel::Scatter::Mode::add && is_complex(node.dtype)) split_parts(scatter);
    return scatter;
  }

  /// Makes the parts of complex numbers one more axis.
  void split_parts(kernel::Scatter& scatter) const {
    scatter.dtype = real_type(scatter.dtype);
    scatter.value_stride *= 2;
    for (Strides* strides :
         {&scatter.indexed.strides, &scatter.rest.strides, &scatter.value_rest}) {
      for (std::int64_t& stride : *strides) stride *= 2;
    }
    scatter.rest.append(2, 1);
    scatter.value_rest.push_back(1);
    slots[1].scale = slots[2].scale = 2;
  }

  kernel::AnyKernel operator()(const Factorise& call) const {
    const std::int64_t rows = node.shape().back();
    const std::int64_t columns = node.shape()[node.rank - 2];
    return kernel::Factorisation{call.method, node.dtype, node.size / (rows * columns),
                                 rows,        columns,    call.vectors};
  }

  kernel::AnyKernel operator()(const Transform& call) const {
    const Shape batch = sub_shape(node.shape(), 0, node.rank - call.lengths.size());
    return kernel::Fourier{call.form, complex_type(node.dtype), element_count(batch), call.lengths};
  }
};

struct Binding {
  std::span<const Origin> arrays;

  void operator()(kernel::Program& program) const {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      program.operands[i].memory = arrays[i].memory;
      program.operands[i].offset = arrays[i].offset;
    }
  }
  void operator()(kernel::Attention& attention) const { (*this)(attention.formula); }
  void operator()(kernel::Contraction& product) const {
    product.a = arrays[0];
    product.b = arrays[1];
    product.c = arrays[2];
    auto next = arrays.begin() + 3;
    for (kernel::Fused& fused : product.fused) {
      for (kernel::Operand& operand : fused.formula.operands | std::views::drop(1)) {
        operand.memory = next->memory;
        operand.offset = next++->offset;
      }
    }
  }
  void operator()(kernel::Scatter& scatter) const {
    scatter.indices = arrays[0];
    scatter.values = arrays[1];
    scatter.target = arrays[2].memory;
    scatter.indexed.offset = arrays[2].offset;
  }
  void operator()(kernel::Scan& scan) const {
    scan.from = arrays[0];
    scan.to = arrays[1].memory;
  }
  void operator()(kernel::Sort& sort) const {
    sort.from = arrays[0];
    sort.values = arrays[1].memory;
    sort.indices = arrays.size() > 2 ? arrays[2].memory : nullptr;
  }
  void operator()(kernel::Factorisation& job) const {
    const auto results = arrays.last(kMaxPorts);
    job.matrices = results[Factorise::matrices].memory;
    job.values = results[Factorise::values].memory;
    job.left = results[Factorise::left].memory;
    job.right = results[Factorise::right].memory;
    job.status = results[Factorise::status].memory;
  }
  void operator()(kernel::Fourier& fourier) const {
    fourier.from = arrays[0];
    fourier.to = arrays[1].memory;
  }
};

/// The input that a result overwrites, if any.
ValueId donor_of(const Node& call, int port) {
  if (!std::holds_alternative<Factorise>(*call.call)) return kNone;
  if (port == Factorise::matrices) return call.input(0).id;
  return port == Factorise::right && call.arity > 1 ? call.input(1).id : kNone;
}

}  // namespace

Step lower_call(const Dataflow& flow, const Node& call, std::vector<Buffer>& buffers) {
  Step step;
  std::vector<Slot> slots;
  for (const Node* input : call.all_inputs()) {
    slots.push_back({.value = input->id});
    step.reads.push_back({input->id});
  }
  const auto add_result = [&](const Node& result) {
    Placement placement{result.id, kDestination};
    const std::optional<Layout>& destination = flow.request().destination;
    if (destination && result.id == 0) {
      placement.layout = *destination;
    } else {
      placement = {result.id, static_cast<BufferId>(buffers.size()), row_major(result.shape())};
      buffers.push_back({.bytes = result.bytes(), .donor = donor_of(call, result.port)});
    }
    slots.resize(std::max<std::size_t>(slots.size(), call.arity + result.port + 1));
    slots[call.arity + result.port].buffer = placement.buffer;
    step.placements.push_back(std::move(placement));
  };
  add_result(call);
  for (const Node* each = call.first_dependent; each != nullptr; each = each->next_dependent) {
    if (each->kind == Kind::result) add_result(*each);
  }
  kernel::AnyKernel kernel = std::visit(Lowering{call, flow.request(), slots}, *call.call);
  step.launches.push_back({std::move(kernel), std::move(slots)});
  return step;
}

void bind(kernel::AnyKernel& kernel, std::span<const Origin> arrays) {
  std::visit(Binding{arrays}, kernel);
}

std::uint64_t& scalar_at(kernel::AnyKernel& kernel, std::size_t position) {
  if (auto* program = std::get_if<kernel::Program>(&kernel)) return program->scalars[position];
  if (auto* attention = std::get_if<kernel::Attention>(&kernel))
    return attention->formula.scalars[position];
  auto* fused = std::get<kernel::Contraction>(kernel).fused.begin();
  for (; position >= fused->formula.scalars.size(); ++fused)
    position -= fused->formula.scalars.size();
  return fused->formula.scalars[position];
}

}  // namespace plait::planner

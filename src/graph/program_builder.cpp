#include "graph/program_builder.h"

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/graph.h"

namespace plait::graph {
namespace {

using kernel::Op;
using kernel::Value;

/// Calls `make(0)`, and for a complex dtype `make(1)` as well.
template <class Make>
Parts for_parts(DType dtype, const Make& make) {
  const Value real = make(0);
  return {real, is_complex(dtype) ? make(1) : Value{0}};
}

/// Whether the op gives a 16-bit float when its arguments are.
bool needs_no_rounding(Op op) {
  switch (op) {
    case Op::negative:
    case Op::abs:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round:
    case Op::minimum:
    case Op::maximum:
    case Op::copysign:
    case Op::where: return true;
    default: return false;
  }
}

}  // namespace

void ProgramBuilder::reset() {
  program_.clear();
  bindings_.clear();
}

std::uint16_t ProgramBuilder::add_operand(kernel::Memory memory, DType dtype, Loop::MapId map,
                                          int part) {
  bindings_.push_back({map, is_complex(dtype) ? 2 : 1});
  return program_.add({memory, real_type(dtype), part});
}

Parts ProgramBuilder::constant(const Node& node) {
  return for_parts(node.dtype, [&](int part) {
    program_.scalars.push_back(node.value[part]);
    const auto slot = static_cast<Value>(program_.scalars.size() - 1);
    return program_.emit(Op::scalar, compute_type(real_type(node.dtype)), {slot});
  });
}

Parts ProgramBuilder::index(DType dtype, Loop::MapId map) {
  return {program_.emit(Op::index, dtype, {add_operand(nullptr, dtype, map, 0)})};
}

Parts ProgramBuilder::load(const Node& stored, Loop::MapId map) {
  return for_parts(stored.dtype, [&](int part) {
    const Value operand = add_operand(stored.storage->memory(), stored.dtype, map, part);
    return program_.emit(Op::load, real_type(stored.dtype), {operand});
  });
}

Parts ProgramBuilder::gather(const Node& stored, Loop::MapId map, Parts index) {
  return for_parts(stored.dtype, [&](int part) {
    const Value operand = add_operand(stored.storage->memory(), stored.dtype, map, part);
    program_.operands.back().gather_stride = stored.layout.strides.back();
    program_.operands.back().gather_extent = stored.shape().back();
    return program_.emit(Op::gather, real_type(stored.dtype), {index.real, operand});
  });
}

Value ProgramBuilder::cast(const Node& node, Value value) {
  const DType from = node.input(0).dtype;
  const DType to = node.dtype;
  if (to == compute_type(from)) return value;
  if (is_half(to) && !is_floating(from)) {
    const DType exact = itemsize(from) <= 2 ? float32 : node.graph->context().nearest(float64);
    value = program_.emit(Op::cast, exact, {value});
  }
  return program_.emit(Op::cast, to, {value});
}

Value ProgramBuilder::map(const Node& node, std::span<const Parts> inputs) {
  if (node.op == Op::cast) return cast(node, inputs[0].real);
  std::array<Value, 3> args{};
  for (std::size_t i = 0; i < inputs.size(); ++i) args[i] = inputs[i].real;
  const Value result = program_.emit(node.op, compute_type(node.dtype), args);
  if (!is_half(node.dtype) || needs_no_rounding(node.op)) return result;
  return program_.emit(Op::cast, node.dtype, {result});
}

Parts ProgramBuilder::compute(const Node& node, std::span<const Parts> inputs) {
  switch (node.kind) {
    case Kind::view:
    case Kind::copy: return inputs[0];
    case Kind::real: return {inputs[0].real};
    case Kind::imag: return {inputs[0].imag};
    case Kind::complex: return {inputs[0].real, inputs[1].real};
    case Kind::map: return {map(node, inputs)};
    case Kind::reduce: {
      const DType dtype = compute_type(real_type(node.dtype));
      const Value first = program_.emit(node.op, dtype, {inputs[0].real, inputs[0].imag});
      if (node.op != Op::complex_prod) return {first};
      return {first, program_.emit(Op::second, dtype, {first})};
    }
    default: internal_error("a node without inputs was computed from them");
  }
}

void ProgramBuilder::store(Parts value, DType dtype, kernel::Memory memory, Loop::MapId map) {
  // Storing rounds, so a rounding just before it is not needed.
  const kernel::Instruction& last = program_.code[value.real];
  if (last.op == Op::cast && is_half(dtype) && last.dtype == dtype &&
      compute_type(program_.code[last.args[0]].dtype) == float32) {
    value.real = last.args[0];
  }
  program_.stores.push_back({value.real, add_operand(memory, dtype, map, 0)});
  if (is_complex(dtype))
    program_.stores.push_back({value.imag, add_operand(memory, dtype, map, 1)});
}

const kernel::Program& ProgramBuilder::finish(const Loop& loop, bool may_abandon) {
  program_.may_abandon = may_abandon;
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    const auto [map, parts] = bindings_[i];
    kernel::Operand& operand = program_.operands[i];
    Layout layout = loop.layout_of(map);
    for (std::int64_t& stride : layout.strides) stride *= parts;
    operand.strides = std::move(layout.strides);
    operand.offset += layout.offset * parts;
    operand.gather_stride *= parts;
  }
  program_.extents = loop.extents();
  kernel::normalise(program_, loop.reduced());
  return program_;
}

}  // namespace plait::graph

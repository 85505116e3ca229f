#include "planner/program_builder.h"

#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::planner {
namespace {

using kernel::Op;

/// Calls `make(0)`, and for a complex dtype `make(1)` as well.
template <class Make>
Parts for_parts(DType dtype, const Make& make) {
  const kernel::Value real = make(0);
  return {real, is_complex(dtype) ? make(1) : kernel::Value{0}};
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

/// A sum, a difference or a product of complex numbers, whose parts are of `dtype`.
Parts complex_map(kernel::Program& program, Op op, DType dtype, Parts a, Parts b) {
  const auto emit = [&](Op own, kernel::Value x, kernel::Value y) {
    return program.emit(own, dtype, {x, y});
  };
  if (op != Op::multiply) return {emit(op, a.real, b.real), emit(op, a.imag, b.imag)};
  const std::array terms{emit(op, a.real, b.real), emit(op, a.imag, b.imag),
                         emit(op, a.real, b.imag), emit(op, a.imag, b.real)};
  return {emit(Op::subtract, terms[0], terms[1]), emit(Op::add, terms[2], terms[3])};
}

}  // namespace

void ProgramBuilder::reset(const Limits& limits) {
  widest_float_ = limits.widest_float;
  index_dtype_ = limits.widest_unsigned == uint64 ? int64 : int32;
  program_.clear();
  maps_.clear();
  slots_.clear();
  scalars_.clear();
}

std::uint16_t ProgramBuilder::add_operand(Slot slot, DType dtype, Loop::MapId map, int part) {
  // Until a kernel is bound, its memory says only whether an operand has any.
  static char unbound;
  const bool has_memory = slot.value != kNone || slot.buffer != kNone;
  slot.scale = is_complex(dtype) ? 2 : 1;
  slot.offset = slot.offset * slot.scale + part;
  slots_.push_back(slot);
  maps_.push_back(map);
  return program_.add({has_memory ? &unbound : nullptr, real_type(dtype)});
}

/// The map has the node's offset in it, which the slot leaves to be filled in.
std::uint16_t ProgramBuilder::add_input(const Node& stored, Loop::MapId map, int part) {
  return add_operand({.value = stored.id, .offset = -stored.layout.offset}, stored.dtype, map,
                     part);
}

kernel::Value ProgramBuilder::add_scalar(DType dtype, std::uint64_t bits) {
  program_.scalars.push_back(bits);
  return program_.emit(Op::scalar, dtype,
                       {static_cast<kernel::Value>(program_.scalars.size() - 1)});
}

Parts ProgramBuilder::constant(const Node& node) {
  return for_parts(node.dtype, [&](int part) {
    scalars_.push_back({static_cast<int>(program_.scalars.size()), node.id, part});
    return add_scalar(real_type(node.dtype), 0);
  });
}

Parts ProgramBuilder::index(DType dtype, Loop::MapId map) {
  return {program_.emit(Op::index, dtype, {add_operand({}, dtype, map, 0)})};
}

Parts ProgramBuilder::product(const Node& node, Loop::MapId map) {
  return {program_.emit(Op::load, node.dtype, {add_operand({}, node.dtype, map, 0)})};
}

Parts ProgramBuilder::load(const Node& stored, Loop::MapId map) {
  return for_parts(stored.dtype, [&](int part) {
    const kernel::Value operand = add_input(stored, map, part);
    return program_.emit(Op::load, real_type(stored.dtype), {operand});
  });
}

Parts ProgramBuilder::guarded_load(const Node& stored, Loop::MapId map, kernel::Value guard) {
  return for_parts(stored.dtype, [&](int part) {
    const kernel::Value operand = add_input(stored, map, part);
    return program_.emit(Op::guarded_load, real_type(stored.dtype), {guard, operand});
  });
}

std::array<kernel::Value, 2> ProgramBuilder::guards(kernel::Value coordinate, std::int64_t at,
                                                    std::optional<kernel::Value> within) {
  const kernel::Value limit = add_scalar(index_dtype_, at);
  std::array sides{program_.emit(Op::less, bool_, {coordinate, limit}),
                   program_.emit(Op::less_equal, bool_, {limit, coordinate})};
  for (kernel::Value& side : sides) {
    if (within) side = program_.emit(Op::bitwise_and, bool_, {*within, side});
  }
  return sides;
}

Parts ProgramBuilder::select(DType dtype, kernel::Value guard, Parts if_true, Parts if_false) {
  return for_parts(dtype, [&](int part) {
    const auto of = [&](Parts value) { return part == 0 ? value.real : value.imag; };
    return program_.emit(Op::where, compute_type(real_type(dtype)),
                         {guard, of(if_true), of(if_false)});
  });
}

Parts ProgramBuilder::gather(const Node& stored, Loop::MapId map, Parts index) {
  return for_parts(stored.dtype, [&](int part) {
    const kernel::Value operand = add_input(stored, map, part);
    program_.operands.back().gather_stride = stored.layout.strides.back();
    program_.operands.back().gather_extent = stored.shape().back();
    return program_.emit(Op::gather, real_type(stored.dtype), {index.real, operand});
  });
}

kernel::Value ProgramBuilder::cast(const Node& node, kernel::Value value) {
  const DType from = node.input(0).dtype;
  const DType to = node.dtype;
  if (to == compute_type(from)) return value;
  if (is_half(to) && !is_floating(from)) {
    const DType exact = itemsize(from) <= 2 ? float32 : widest_float_;
    value = program_.emit(Op::cast, exact, {value});
    if (itemsize(from) == 1) return value;  // It needs no rounding.
  }
  return program_.emit(Op::cast, to, {value});
}

kernel::Value ProgramBuilder::map(const Node& node, std::span<const Parts> inputs) {
  if (node.op == Op::cast) return cast(node, inputs[0].real);
  std::array<kernel::Value, 3> args{};
  for (std::size_t i = 0; i < inputs.size(); ++i) args[i] = inputs[i].real;
  const kernel::Value result = program_.emit(node.op, compute_type(node.dtype), args);
  if (!is_half(node.dtype) || needs_no_rounding(node.op)) return result;
  return program_.emit(Op::cast, node.dtype, {result});
}

Parts ProgramBuilder::compute(const Node& node, std::span<const Parts> inputs) {
  switch (node.kind) {
    case Kind::view:
    case Kind::concat:
    case Kind::copy: return inputs[0];
    case Kind::real: return {inputs[0].real};
    case Kind::imag: return {inputs[0].imag};
    case Kind::complex: return {inputs[0].real, inputs[1].real};
    case Kind::map:
      if (!is_complex(node.dtype)) return {map(node, inputs)};
      return complex_map(program_, node.op, real_type(node.dtype), inputs[0], inputs[1]);
    case Kind::reduce: {
      const DType dtype = compute_type(real_type(node.dtype));
      const kernel::Value first = program_.emit(node.op, dtype, {inputs[0].real, inputs[0].imag});
      if (node.op != Op::complex_prod) return {first};
      return {first, program_.emit(Op::second, dtype, {first})};
    }
    default: internal_error("a node without inputs was computed from them");
  }
}

Parts ProgramBuilder::accumulate(const Node& reduction, Parts so_far, Parts term) {
  const Op op = reduction.op == Op::sum   ? Op::add
                : reduction.op == Op::min ? Op::minimum
                                          : Op::maximum;
  return {program_.emit(op, compute_type(reduction.dtype), {so_far.real, term.real})};
}

int ProgramBuilder::store(Parts value, DType dtype, BufferId buffer, Loop::MapId map) {
  // Storing rounds, so a rounding just before it is not needed.
  const kernel::Instruction& last = program_.code[value.real];
  if (last.op == Op::cast && is_half(dtype) && last.dtype == dtype &&
      compute_type(program_.code[last.args[0]].dtype) == float32) {
    value.real = last.args[0];
  }
  program_.stores.push_back({value.real, add_operand({.buffer = buffer}, dtype, map, 0)});
  if (is_complex(dtype))
    program_.stores.push_back({value.imag, add_operand({.buffer = buffer}, dtype, map, 1)});
  return static_cast<int>(program_.stores.size() - 1);
}

Launch ProgramBuilder::over_loop(const Loop& loop) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const int parts = slots_[i].scale;
    kernel::Operand& operand = program_.operands[i];
    Layout layout = loop.layout_of(maps_[i]);
    for (std::int64_t& stride : layout.strides) stride *= parts;
    operand.strides = std::move(layout.strides);
    operand.gather_stride *= parts;
    if (operand.memory != nullptr && loop.box_of(maps_[i]) != Loop::kWholeLoop)
      operand.guard_shift = (loop.layout_in_box(maps_[i]).offset - layout.offset) * parts;
    slots_[i].offset += layout.offset * parts + operand.guard_shift;
  }
  program_.extents = loop.extents();
  return {program_, slots_, scalars_};
}

Launch ProgramBuilder::finish(const Loop& loop, bool may_abandon) {
  program_.may_abandon = may_abandon;
  Launch launch = over_loop(loop);
  kernel::normalise(std::get<kernel::Program>(launch.kernel), loop.reduced());
  return launch;
}

}  // namespace plait::planner

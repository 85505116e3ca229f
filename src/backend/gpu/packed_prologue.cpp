#include "backend/gpu/packed_prologue.h"

#include <algorithm>

#include "backend/gpu/spelling.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Value;

bool is_byte(DType dtype) { return dtype == int8 || dtype == uint8; }

}  // namespace

PackedPrologue::PackedPrologue(const ProductTensor& tensor)
    : tensor_(tensor), formula_(tensor.formula()) {
  for (const Instruction& each : formula_.code) {
    int run = has_operand(each.op) ? tensor.uniform_run(each.slot()) : tensor.pack();
    for (const Value input : each.inputs()) run = std::min(run, runs_[input]);
    runs_.push_back(run);
    forms_.push_back(run >= 4 ? Form::uniform : form_of(each));
  }
}

/// Whether it is exact in the product's dtype.
bool PackedPrologue::is_rounded(Value value) const {
  return forms_[value] == Form::halves ||
         (forms_[value] == Form::uniform && formula_.code[value].dtype == tensor_.dtype());
}

PackedPrologue::Form PackedPrologue::form_of(const Instruction& each) const {
  const auto only_if = [](bool holds, Form own) { return holds ? own : Form::none; };
  if (has_operand(each.op))
    return only_if(is_byte(each.dtype) && tensor_.has_words(each.slot()), Form::bytes);
  if (std::ranges::any_of(each.inputs(), [&](Value input) { return forms_[input] == Form::none; }))
    return Form::none;
  const auto is_uniform = [&](Value input) { return forms_[input] == Form::uniform; };
  const Value first = each.args[0];
  switch (each.op) {
    case Op::bitwise_and:
    case Op::bitwise_or:
    case Op::bitwise_xor: return only_if(is_byte(each.dtype), Form::bytes);
    case Op::shift_left:
    case Op::shift_right:
      return only_if(each.dtype == uint8 && is_uniform(each.args[1]), Form::bytes);
    case Op::where: return only_if(is_byte(each.dtype) && is_uniform(first), Form::bytes);
    case Op::add:
    case Op::subtract:
    case Op::multiply:
      if (is_byte(each.dtype)) return only_if(each.op != Op::multiply, Form::bytes);
      return only_if(is_rounded(first) && is_rounded(each.args[1]), Form::unrounded);
    case Op::cast:
      if (is_byte(each.dtype)) return only_if(forms_[first] == Form::bytes, Form::bytes);
      return only_if(
          each.dtype == tensor_.dtype() || (each.dtype == float32 && forms_[first] == Form::bytes),
          Form::halves);
    default: return Form::none;
  }
}

void PackedPrologue::write(Source& out, int first, Form last) const {
  for (Value value = 0; value < formula_.end(); ++value) {
    const Instruction& each = formula_.code[value];
    const Form own = forms_[value];
    if (each.op == Op::scalar || own > last) continue;
    out.line("const {} {} = {};",
             own == Form::uniform ? type_name(each.dtype)
             : own == Form::bytes ? "u32"
                                  : "u32x2",
             name(value, first), own == Form::uniform ? uniform(each, first) : packed(each, first));
  }
}

std::string PackedPrologue::name(Value value, int first) const {
  return formula_.code[value].op == Op::scalar ? tensor_.scalar(value)
                                               : text("four{}_{}", first, value);
}

std::string PackedPrologue::uniform(const Instruction& each, int first) const {
  if (has_operand(each.op)) return tensor_.element(each.slot(), first);
  std::vector<std::string> arguments;
  for (const Value input : each.inputs()) arguments.push_back(name(input, first));
  return spell(formula_, each, arguments);
}

std::string PackedPrologue::packed(const Instruction& each, int first) const {
  if (has_operand(each.op)) return tensor_.word(each.slot(), first);
  const auto own = [&](Value value) { return name(value, first); };
  const auto spread = [&](Value value) {
    if (forms_[value] != Form::uniform) return own(value);
    return is_byte(formula_.code[value].dtype) ? text("spread_uint8(u32({}))", own(value))
                                               : text("spread_{}({})", tensor_.dtype(), own(value));
  };
  const auto [a, b, c] = each.args;
  switch (each.op) {
    case Op::where: return text("{} != 0u ? {} : {}", own(a), spread(b), spread(c));
    case Op::shift_left:
    case Op::shift_right: return text("{}_bytes({}, {})", info(each.op).name, own(a), own(b));
    case Op::cast:
      return is_byte(each.dtype) || forms_[a] != Form::bytes
                 ? own(a)
                 : text("four_{}({}, {})", tensor_.dtype(), own(a),
                        formula_.code[a].dtype == int8 ? 128 : 0);
    default:
      return is_byte(each.dtype)
                 ? text("{}_bytes({}, {})", info(each.op).name, spread(a), spread(b))
                 : text("{}_four_{}({}, {})", info(each.op).name, tensor_.dtype(), spread(a),
                        spread(b));
  }
}

}  // namespace plait::gpu

#include "backend/cuda/packed_prologue.h"

#include <algorithm>
#include <optional>

#include "backend/gpu/spelling.h"
#include "base/dtypes.h"

namespace plait::cuda {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Value;

/// How four neighbours' values are held.
enum class Form : std::uint8_t {
  uniform,    // They are equal, and held once.
  bytes,      // In a word.
  halves,     // In two words.
  unrounded,  // Likewise, though the formula has yet to round them.
};

class PackedPrologue {
 public:
  explicit PackedPrologue(const gpu::ProductTensor& tensor)
      : tensor_(tensor), formula_(tensor.formula()) {
    for (const Instruction& each : formula_.code) {
      const std::optional<Form> form = form_of(each);
      if (!form) return;
      forms_.push_back(*form);
    }
  }

  bool is_possible() const {
    return forms_.size() == formula_.code.size() && forms_[result()] >= Form::halves;
  }

  /// Gives the two words of the four elements from `first` on.
  std::string write(gpu::Source& out, int first) {
    first_ = first;
    for (Value value = 0; value < formula_.end(); ++value) {
      const Instruction& each = formula_.code[value];
      if (each.op == Op::scalar) continue;
      const Form form = forms_[value];
      out.line("const {} {} = {};",
               form == Form::uniform ? gpu::type_name(each.dtype)
               : form == Form::bytes ? "u32"
                                     : "u32x2",
               name(value), form == Form::uniform ? uniform(each) : packed(each));
    }
    return name(result());
  }

 private:
  Value result() const { return formula_.stores.front().value; }

  static bool is_byte(DType dtype) { return dtype == int8 || dtype == uint8; }

  /// Whether it is exact in the product's dtype.
  bool is_rounded(Value value) const {
    return forms_[value] == Form::halves ||
           (forms_[value] == Form::uniform && formula_.code[value].dtype == tensor_.dtype());
  }

  std::optional<Form> form_of(const Instruction& each) const {
    const auto only_if = [](bool holds, Form form) {
      return holds ? std::optional(form) : std::nullopt;
    };
    if (has_operand(each.op)) {
      if (tensor_.is_uniform_in_fours(each.slot())) return Form::uniform;
      return only_if(is_byte(each.dtype) && tensor_.has_words(each.slot()), Form::bytes);
    }
    const auto is_uniform = [&](Value input) { return forms_[input] == Form::uniform; };
    if (std::ranges::all_of(each.inputs(), is_uniform)) return Form::uniform;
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
        return only_if(each.dtype == tensor_.dtype() ||
                           (each.dtype == float32 && forms_[first] == Form::bytes),
                       Form::halves);
      default: return std::nullopt;
    }
  }

  std::string name(Value value) const {
    return formula_.code[value].op == Op::scalar ? tensor_.scalar(value)
                                                 : text("four{}_{}", first_, value);
  }

  std::string uniform(const Instruction& each) const {
    if (has_operand(each.op)) return tensor_.element(each.slot(), first_);
    std::vector<std::string> arguments;
    for (const Value input : each.inputs()) arguments.push_back(name(input));
    return gpu::spell(formula_, each, arguments);
  }

  std::string spread(Value value) const {
    if (forms_[value] != Form::uniform) return name(value);
    return text("spread_{}({})", is_byte(formula_.code[value].dtype) ? uint8 : tensor_.dtype(),
                name(value));
  }

  std::string packed(const Instruction& each) const {
    if (has_operand(each.op)) return tensor_.word(each.slot(), first_);
    const auto [a, b, c] = each.args;
    switch (each.op) {
      case Op::where: return text("{} != 0u ? {} : {}", name(a), spread(b), spread(c));
      case Op::shift_left:
      case Op::shift_right: return text("{}_bytes({}, {})", info(each.op).name, name(a), name(b));
      case Op::cast:
        return is_byte(each.dtype) || forms_[a] != Form::bytes
                   ? name(a)
                   : text("four_{}({}, {})", tensor_.dtype(), name(a),
                          formula_.code[a].dtype == int8 ? 128 : 0);
      default:
        return is_byte(each.dtype)
                   ? text("{}_bytes({}, {})", info(each.op).name, spread(a), spread(b))
                   : text("{}_four_{}({}, {})", info(each.op).name, tensor_.dtype(), spread(a),
                          spread(b));
    }
  }

  const gpu::ProductTensor& tensor_;
  const kernel::Program& formula_;
  std::vector<Form> forms_;  // Up to the first value that has none.
  int first_ = 0;
};

}  // namespace

std::vector<std::string> words_of_pack(gpu::Source& out, const gpu::ProductTensor& tensor) {
  std::vector<std::string> words;
  if (!tensor.has_formula() && tensor.has_words(0)) {
    for (int e = 0; e < tensor.pack(); e += 2) words.push_back(tensor.word(0, e));
    return words;
  }
  if (PackedPrologue prologue(tensor); tensor.has_formula() && prologue.is_possible()) {
    for (int e = 0; e < tensor.pack(); e += 4) {
      const std::string four = prologue.write(out, e);
      words.insert(words.end(), {four + ".x", four + ".y"});
    }
    return words;
  }
  const std::vector<std::string> elements = tensor.elements(out);
  for (int e = 0; e < tensor.pack(); e += 2)
    words.push_back(gpu::Pack{tensor.dtype(), 2}.bits(std::span(elements).subspan(e)));
  return words;
}

}  // namespace plait::cuda

#include "backend/cpu/tile_code.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "kernel/stages.h"

namespace plait::cpu {
namespace {

using kernel::Instruction;
using kernel::Level;
using kernel::Op;
using kernel::Value;
using Kind = Step::Kind;

/// Translates instructions into steps, each result in a register of its own.
class Translator {
 public:
  Translator(const kernel::Program& program, bool resident, bool vertical, bool pairs)
      : program_(program),
        is_vertical_(vertical),
        stages_(kernel::find_stages(program, resident)),
        values_(program.code.size()) {
    for (const Instruction& instruction : program.code) {
      for (const Value input : instruction.inputs()) ++values_[input].uses;
    }
    for (const kernel::Store& store : program.stores) ++values_[store.value].uses;
    if (pairs) {
      for (Value value = 0; value < program.end(); ++value) find_pair_for(value);
      absorb_comparisons();
    }
    for (const kernel::Store& store : program.stores) keep_narrow(store);
  }

  TileCode translate() && {
    code_.row_sections.resize(stages_.row_values.size());
    code_.passes.resize(stages_.passes.size());
    enter(code_.uniform, nullptr);
    for (const Value value : stages_.uniform) emit_value(value);
    for (std::size_t stage = 0; stage < code_.row_sections.size(); ++stage) {
      enter(code_.row_sections[stage], nullptr);
      for (const Value value : stages_.row_values[stage]) emit_value(value);
      if (stage == code_.passes.size()) break;
      enter(code_.passes[stage], &code_.row_sections[stage]);
      for (const Value value : stages_.passes[stage].values) emit_value(value);
      for (const Value value : stages_.passes[stage].reductions) emit_reduction(value);
      if (stage + 1 == code_.passes.size()) emit_stores(stages_.element_stores);
    }
    emit_stores(stages_.row_stores);
    return std::move(code_);
  }

 private:
  struct ValueState {
    int uses = 0;
    int reg = Step::kNone;
    int expanded = Step::kNone;  // The register that repeats a row value along its row.
    int reduction = Step::kNone;
    bool absorbed = false;   // Whether its users compute it too.
    bool is_narrow = false;  // Whether a 16-bit float stays as it is in memory.
    Map pair = nullptr;
    int absorbs = 0;  // Which argument, if `pair` is set.
  };

  void find_pair_for(Value value) {
    const Instruction& outer = program_.code[value];
    if (outer.op == Op::sum && is_floating(outer.dtype)) absorb_product(outer.args[0]);
    if (info(outer.op).arity != 2) return;
    for (const int side : {1, 0}) {
      const Value inner = outer.args[side];
      if (values_[inner].uses != 1 || values_[inner].pair != nullptr ||
          stages_.levels[inner] != stages_.levels[value]) {
        continue;
      }
      if (const Map pair = find_pair(program_.code[inner].op, outer.op, side == 1, outer.dtype)) {
        values_[inner].absorbed = true;
        values_[value].pair = pair;
        values_[value].absorbs = side;
        return;
      }
    }
  }

  /// A sum can multiply as it goes.
  void absorb_product(Value terms) {
    const Instruction& product = program_.code[terms];
    const auto varies = [&](Value factor) { return stages_.levels[factor] == Level::element; };
    values_[terms].absorbed = product.op == Op::multiply && values_[terms].uses == 1 &&
                              values_[terms].pair == nullptr &&
                              std::ranges::all_of(product.inputs(), varies);
  }

  /// A comparison that only chooses between values as wide as its own need not be packed to bytes.
  void absorb_comparisons() {
    std::vector<int> choices(values_.size());
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const auto value = static_cast<Value>(i);
      const auto& [op, dtype, args] = program_.code[value];
      if (op != Op::where || stages_.levels[args[0]] != stages_.levels[value] ||
          choice_for(args[0]) == nullptr)
        continue;
      if (itemsize(held_as(value)) == itemsize(held_as(program_.code[args[0]].args[0])))
        values_[args[0]].absorbed = ++choices[args[0]] == values_[args[0]].uses;
    }
  }

  Choice choice_for(Value condition) const {
    const Instruction& comparison = program_.code[condition];
    return info(comparison.op).arity == 2 ? find_choice(comparison.op, held_as(comparison.args[0]))
                                          : nullptr;
  }

  /// A 16-bit float that is only moved, or has its sign changed, need not be widened on the way.
  void keep_narrow(const kernel::Store& store) {
    const DType dtype = program_.operands[store.operand].dtype;
    if (!is_half(dtype)) return;
    std::vector<Value> path{store.value};
    while (find_sign_change(program_.code[path.back()].op) != nullptr)
      path.push_back(program_.code[path.back()].args[0]);
    const Instruction& source = program_.code[path.back()];
    const auto is_shared = [&](Value value) { return values_[value].uses > 1; };
    if (!has_operand(source.op) || source.dtype != dtype || std::ranges::any_of(path, is_shared))
      return;
    for (const Value value : path) values_[value].is_narrow = true;
  }

  void enter(Section& section, Section* rows_before) {
    section_ = &section;
    rows_before_ = rows_before;
  }

  int append(Section& section, Step step) {
    step.out = code_.registers++;
    code_.widest = std::max(code_.widest, step.itemsize);
    section.steps.push_back(step);
    return step.out;
  }

  /// Between a 16-bit float in memory and the float32 that holds it.
  int append_cast(DType from, DType to, int input) {
    return append(*section_, {.kind = Kind::map,
                              .itemsize = itemsize(to),
                              .arity = 1,
                              .in = {input, input, input, input},
                              .map = is_half(to) ? find_narrowing(to) : find_widening(from),
                              .meaning = {Op::cast, from, to, is_half(to)}});
  }

  DType held_as(Value value) const {
    return values_[value].is_narrow ? uint16 : compute_type(program_.code[value].dtype);
  }

  /// The register that holds `value` in the shape of the current section's tile.
  int argument(Value value) {
    ValueState& state = values_[value];
    if (rows_before_ == nullptr || stages_.levels[value] != Level::row) return state.reg;
    if (state.expanded == Step::kNone) {
      const int size = itemsize(held_as(value));
      state.expanded = append(*rows_before_, {.kind = Kind::expand,
                                              .itemsize = size,
                                              .arity = 1,
                                              .in = {state.reg},
                                              .copy = find_copy_box(size)});
    }
    return state.expanded;
  }

  Step step_over(Kind kind, DType dtype, std::span<const Value> inputs) {
    Step step{.kind = kind, .itemsize = itemsize(dtype), .copy = find_copy_box(itemsize(dtype))};
    for (const Value input : inputs) step.in[step.arity++] = argument(input);
    return step;
  }

  Map map_for(const Instruction& instruction) const {
    const DType from = held_as(instruction.inputs().back());
    if (values_[instruction.args[0]].is_narrow) return find_sign_change(instruction.op);
    if (instruction.op == Op::cast) return find_cast(from, instruction.dtype);
    if (const Map map = find_arithmetic(instruction.op, from)) return map;
    if (const Map map = find_maths(instruction.op, from)) return map;
    internal_error(text("the CPU has no {} of {}", info(instruction.op).name, from));
  }

  std::optional<Step> gather_of_rows(Value value) const {
    const Instruction& instruction = program_.code[value];
    const Value picks = instruction.args[0];
    if (is_vertical_ || stages_.levels[value] != Level::element ||
        stages_.levels[picks] != Level::row) {
      return std::nullopt;
    }
    return Step{.kind = Kind::gather_rows,
                .itemsize = itemsize(instruction.dtype),
                .arity = 1,
                .in = {values_[picks].reg},
                .slot = instruction.slot(),
                .copy = find_copy_box(itemsize(instruction.dtype))};
  }

  Step step_for(Value value) {
    const Instruction& instruction = program_.code[value];
    const ValueState& state = values_[value];
    const auto with_slot = [&](Kind kind, DType dtype) {
      Step step = step_over(kind, dtype, instruction.inputs());
      step.slot = instruction.slot();
      step.is_stored = std::ranges::count(program_.stores, value, &kernel::Store::value) > 0;
      return step;
    };
    switch (instruction.op) {
      case Op::scalar: return with_slot(Kind::scalar, held_as(value));
      case Op::index: return with_slot(Kind::index, int64);
      case Op::load: return with_slot(Kind::load, instruction.dtype);
      case Op::gather:
        if (const auto step = gather_of_rows(value)) return *step;
        return with_slot(Kind::gather, instruction.dtype);
      case Op::second:
        return {.kind = Kind::second,
                .itemsize = itemsize(instruction.dtype),
                .slot = values_[instruction.args[0]].reduction};
      default: break;
    }
    std::array<Value, 3> inputs = instruction.args;
    if (instruction.op == Op::where && values_[inputs[0]].absorbed) {
      const auto& compared = program_.code[inputs[0]].args;
      Step step = step_over(Kind::map, held_as(value),
                            std::array{compared[0], compared[1], inputs[1], inputs[2]});
      step.choice = choice_for(inputs[0]);
      return step;
    }
    if (state.pair != nullptr) {
      const Instruction& inner = program_.code[inputs[state.absorbs]];
      inputs = {inner.args[0], inner.args[1], inputs[1 - state.absorbs]};
    }
    const int arity = state.pair != nullptr ? 3 : info(instruction.op).arity;
    Step step = step_over(Kind::map, held_as(value), std::span(inputs).first(arity));
    std::fill(step.in.begin() + arity, step.in.end(), step.in[0]);
    step.map = state.pair != nullptr ? state.pair : map_for(instruction);
    step.meaning = {instruction.op, held_as(instruction.inputs().back()), instruction.dtype};
    return step;
  }

  void emit_value(Value value) {
    const Instruction& instruction = program_.code[value];
    code_.cost += std::max(info(instruction.op).cost, 1);
    if (values_[value].absorbed) return;
    int reg = append(*section_, step_for(value));
    if (has_operand(instruction.op) && is_half(instruction.dtype) && !values_[value].is_narrow) {
      reg = append_cast(instruction.dtype, float32, reg);
    }
    values_[value].reg = reg;
  }

  void emit_reduction(Value value) {
    const Instruction& instruction = program_.code[value];
    const DType from = held_as(instruction.args[0]);
    const bool multiplies = values_[instruction.args[0]].absorbed;
    const Reducer reducer =
        multiplies ? find_sum_of_products(from) : find_reducer(instruction.op, from);
    if (reducer.fold == nullptr) {
      internal_error(text("the CPU has no {} of {}", info(instruction.op).name, from));
    }
    Step step = step_over(Kind::reduce, from,
                          (multiplies ? program_.code[instruction.args[0]] : instruction).inputs());
    step.meaning = {instruction.op, from, instruction.dtype};
    step.slot = values_[value].reduction = static_cast<int>(code_.reductions.size());
    // The step's register is spare room while the pass runs, and the result once it is over.
    values_[value].reg = append(*section_, step);
    code_.widest = std::max(code_.widest, itemsize(instruction.dtype));
    code_.reductions.push_back({reducer, finds_position(instruction.op), values_[value].reg});
    section_->reductions.push_back(step.slot);
  }

  void emit_stores(std::span<const kernel::Store> stores) {
    for (const kernel::Store& store : stores) {
      const DType dtype = program_.operands[store.operand].dtype;
      Step step = step_over(Kind::store, dtype, std::span(&store.value, 1));
      step.slot = store.operand;
      if (is_half(dtype) && !values_[store.value].is_narrow)
        step.in[0] = append_cast(float32, dtype, step.in[0]);
      for (Step& maker : section_->steps) {
        // A gather may end in the middle of a block, to whose end any other user would read.
        const bool gathers = maker.kind == Kind::gather || maker.kind == Kind::gather_rows;
        const bool may_store =
            maker.kind == Kind::map || (gathers && values_[store.value].uses == 1);
        if (may_store && maker.out == step.in[0]) maker.stored_to = store.operand;
      }
      section_->steps.push_back(step);
    }
  }

  const kernel::Program& program_;
  bool is_vertical_;
  kernel::Stages stages_;
  std::vector<ValueState> values_;
  TileCode code_;
  Section* section_ = nullptr;
  Section* rows_before_ = nullptr;  // Null unless the current section is a pass.
};

}  // namespace

std::vector<Section*> TileCode::sections() {
  std::vector<Section*> all{&uniform};
  for (Section& section : row_sections) all.push_back(&section);
  for (Section& section : passes) all.push_back(&section);
  return all;
}

TileCode translate(const kernel::Program& program, bool resident, bool vertical, bool pairs) {
  return Translator(program, resident, vertical, pairs).translate();
}

}  // namespace plait::cpu

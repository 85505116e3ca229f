#include "backend/cpu/products/quantised.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

namespace plait::cpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;
using kernel::Instruction;
using kernel::Op;
using kernel::Program;
using kernel::Value;

constexpr int kTensor = 1;
constexpr int kByteValues = 256;

bool is_zero(std::int64_t stride) { return stride == 0; }

/// Some of a group's axes, from `first` up to `last`.
AxisGroup axes_of(const AxisGroup& group, int first, int last, AxisGroup before = {}) {
  for (int axis = first; axis < last; ++axis) before.append(group, axis);
  return before;
}

/// Takes a prologue apart as (integers + offsets) * scales.
class Matcher {
 public:
  Matcher(const Contraction& product, CodeCache& cache)
      : product_(product), prologue_(product.fused[kTensor].formula), cache_(cache) {}

  std::optional<QuantisedWeights> match() {
    if (!find_bytes()) return std::nullopt;
    find_dependencies();
    Value integers = prologue_.stores[0].value;
    const std::optional<Value> scale = peel(integers, Op::multiply);
    std::optional<Value> offset;
    const bool subtracts = prologue_.code[integers].op == Op::subtract;
    if (varies_[integers]) offset = peel(integers, subtracts ? Op::subtract : Op::add);
    if (varies_[integers] || prologue_.code[integers].dtype != float32) return std::nullopt;

    QuantisedWeights found;
    if (!find_fields(integers, offset.has_value(), found)) return std::nullopt;
    // The scales and the offsets stay the same along the last axes.
    int first_in_run = along_.rank();
    while (first_in_run > 0 && is_constant_along(first_in_run - 1)) --first_in_run;
    const AxisGroup runs = axes_of(along_, 0, first_in_run);
    found.length = along_.size();
    found.format.run = found.length / runs.size();
    if (found.format.run % kRowStep != 0) return std::nullopt;

    const bool differs = halves_.rank() > 0 && (is_halved(scale) || is_halved(offset));
    const AxisGroup all_runs = axes_of(runs, 0, runs.rank(), differs ? halves_ : AxisGroup());
    found.format.pitch = all_runs.size();
    if (differs) found.format.high_scales = found.is_high_first ? -runs.size() : runs.size();
    found.bytes = operand(bytes_, {product_.batch, product_.n, along_});
    found.scales = over_runs(code_for(scale, false, 1), all_runs);
    const bool is_plain = found.fields == Quantised::Fields::signed_bytes ||
                          (found.fields == Quantised::Fields::nibbles && found.format.flipped == 0);
    if (offset || !is_plain)
      found.offsets =
          over_runs(code_for(offset, offset && subtracts, found.format.offset), all_runs);
    return found;
  }

  AxisGroup k() const { return axes_of(along_, 0, along_.rank(), halves_); }

 private:
  static const Strides& strides(const AxisGroup& group, int number) {
    return group.strides(kTensor, number);
  }

  Matrices operand(int number, Groups groups) const {
    const kernel::Operand& own = prologue_.operands[number];
    return {own.memory, own.dtype, Positions::of(groups, kTensor, number, own.offset)};
  }

  /// Finds an operand of bytes that are contiguous along k, but for an axis of two.
  bool find_bytes() {
    for (bytes_ = 1; bytes_ < std::ssize(prologue_.operands); ++bytes_) {
      const kernel::Operand& candidate = prologue_.operands[bytes_];
      if (candidate.memory == nullptr || (candidate.dtype != int8 && candidate.dtype != uint8))
        continue;
      const Strides& steps = strides(product_.k, bytes_);
      Shape order = Shape::filled(steps.size(), 0);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, std::greater(), [&](auto axis) { return steps[axis]; });
      halves_ = along_ = {};
      for (const int axis : order) (steps[axis] == 0 ? halves_ : along_).append(product_.k, axis);
      if (halves_.size() <= 2 && is_row_major({along_.extents, strides(along_, bytes_)}) &&
          collapsed({product_.n.extents, strides(product_.n, bytes_)}).rank() == 1) {
        return true;
      }
    }
    return false;
  }

  bool is_bytes(int number) const {
    const Groups groups{product_.batch, product_.n, product_.k};
    const kernel::Operand& own = prologue_.operands[number];
    const kernel::Operand& bytes = prologue_.operands[bytes_];
    return own.memory == bytes.memory && own.dtype == bytes.dtype &&
           Positions::of(groups, kTensor, number, own.offset) ==
               Positions::of(groups, kTensor, bytes_, bytes.offset);
  }

  /// Whether an operand other than the bytes varies along anything but the halves.
  bool varies(int number) const {
    return !is_bytes(number) &&
           std::ranges::any_of(std::array{&product_.batch, &product_.n, &along_}, [&](auto* group) {
             return !std::ranges::all_of(strides(*group, number), is_zero);
           });
  }

  bool is_constant_along(int axis) const {
    for (int number = 1; number < std::ssize(prologue_.operands); ++number) {
      if (!is_bytes(number) && strides(along_, number)[axis] != 0) return false;
    }
    return true;
  }

  void find_dependencies() {
    for (const Instruction& each : prologue_.code) {
      const bool reads = has_operand(each.op);
      const auto passes_on = [&](std::vector<bool>& flags, bool own) {
        flags.push_back(own ||
                        std::ranges::any_of(each.inputs(), [&](Value v) { return flags[v]; }));
      };
      passes_on(has_bytes_, reads && is_bytes(each.slot()));
      passes_on(varies_, reads && varies(each.slot()));
      passes_on(has_halves_, reads && halves_.rank() > 0 && strides(halves_, each.slot())[0] != 0);
    }
  }

  bool is_halved(std::optional<Value> value) const { return value && has_halves_[*value]; }

  /// If `value` is `op` of the bytes and something else, moves to the first and gives the second.
  std::optional<Value> peel(Value& value, Op op) const {
    const auto [own_op, dtype, args] = prologue_.code[value];
    if (own_op != op || dtype != float32 || has_bytes_[args[0]] == has_bytes_[args[1]] ||
        (op == Op::subtract && !has_bytes_[args[0]])) {
      return std::nullopt;
    }
    const int side = has_bytes_[args[0]] ? 0 : 1;
    value = args[side];
    return args[1 - side];
  }

  /// The part of the prologue that gives `value`, or else a constant.
  Program code_for(std::optional<Value> value, bool negates = false, float constant = 0) const {
    Program program = prologue_;
    program.scalars.push_back(kernel::scalar_bits(constant));
    if (!value)
      value = program.emit(Op::scalar, float32, {static_cast<Value>(prologue_.scalars.size())});
    program.stores[0].value = negates ? program.emit(Op::negative, float32, {*value}) : *value;
    normalise(program, {});
    return program;
  }

  Formula over_runs(Program code, const AxisGroup& runs) const {
    std::vector<Matrices> operands(prologue_.operands.size());
    for (int number = 1; number < std::ssize(operands); ++number) {
      if (!is_bytes(number)) operands[number] = operand(number, {product_.batch, product_.n, runs});
    }
    return {std::move(code), std::move(operands), Groups{product_.batch, product_.n, runs}.size(),
            cache_};
  }

  /// What the integers are for each byte, in each half.
  std::array<std::array<float, kByteValues>, 2> tabulate(Value integers) const {
    std::array<std::uint8_t, kByteValues> all_bytes;
    std::iota(all_bytes.begin(), all_bytes.end(), 0);
    std::vector<Matrices> operands(prologue_.operands.size());
    for (int number = 1; number < std::ssize(operands); ++number) {
      const kernel::Operand& own = prologue_.operands[number];
      const bool is_probed = is_bytes(number);
      operands[number] = {is_probed ? all_bytes.data() : own.memory,
                          own.dtype,
                          {{.offset = is_probed ? 0 : own.offset},
                           {halves_.extents, strides(halves_, number)},
                           {{kByteValues}, {is_probed ? 1 : 0}}}};
    }
    std::array<std::array<float, kByteValues>, 2> table;
    Formula(code_for(integers), std::move(operands), std::int64_t{2} * kByteValues, cache_)
        .run({0, {0, halves_.size()}, {0, kByteValues}},
             {reinterpret_cast<std::byte*>(table.data()), kByteValues});
    return table;
  }

  bool find_fields(Value integers, bool has_offsets, QuantisedWeights& found) {
    auto table = tabulate(integers);
    const bool has_nibbles = halves_.rank() > 0;
    if (has_nibbles && table[0][0] == table[0][1]) {
      std::swap(table[0], table[1]);
      found.is_high_first = true;
    }
    const int mask = has_nibbles ? 0x0f : 0xff;
    // A signed field is an unsigned one, once its sign is flipped.
    for (const int flipped : {0, has_nibbles ? 0x88 : 0x80}) {
      const float offset = table[0][flipped];
      bool fits = true;
      for (int byte = 0; byte < kByteValues; ++byte) {
        for (int half = 0; half < halves_.size(); ++half)
          fits &=
              table[half][byte] == static_cast<float>((byte ^ flipped) >> 4 * half & mask) + offset;
      }
      if (!fits || (has_offsets && offset != 0)) continue;
      found.format = {.flipped = static_cast<std::uint8_t>(flipped), .offset = offset};
      found.fields = has_nibbles                      ? Quantised::Fields::nibbles
                     : flipped != 0 && offset == -128 ? Quantised::Fields::signed_bytes
                                                      : Quantised::Fields::bytes;
      return true;
    }
    return false;
  }

  const Contraction& product_;
  const Program& prologue_;
  CodeCache& cache_;
  int bytes_ = 0;     // Its number among the operands.
  AxisGroup halves_;  // The axis of k that picks a nibble, if there is one,
  AxisGroup along_;   // and the others.
  // For each value.
  std::vector<bool> has_bytes_;
  std::vector<bool> varies_;
  std::vector<bool> has_halves_;
};

}  // namespace

std::optional<QuantisedWeights> QuantisedWeights::find(Contraction& product, CodeCache& cache) {
  if (product.dtype != float32 || !product.fused[kTensor].has_formula()) return std::nullopt;
  Matcher matcher(product, cache);
  std::optional<QuantisedWeights> found = matcher.match();
  if (found) product.k = matcher.k();
  return found;
}

}  // namespace plait::cpu

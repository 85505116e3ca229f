#include "kernel/masks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/dtypes.h"

namespace plait::kernel {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// In additions. A dearer mask, such as a random one, is unlikely to hide whole blocks.
constexpr int kMaxMaskCost = 56;

/// Stands for a value that is not certain wherever a mask hides.
constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

double scalar_of(const Program& program, const Instruction& instruction) {
  const std::uint64_t bits = program.scalars[instruction.slot()];
  if (instruction.dtype == float64) return std::bit_cast<double>(bits);
  if (is_floating(instruction.dtype)) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return instruction.dtype == bool_ ? static_cast<double>(bits & 1U) : kUnknown;
}

/// Only zeros and infinities are followed through arithmetic, since they alone are never rounded.
double arithmetic(Op op, double a, double b, bool zero_wins) {
  const auto only_extreme = [](double x) { return x == 0 || std::isinf(x) ? x : kUnknown; };
  switch (op) {
    case Op::cast: return only_extreme(a);
    case Op::negative: return -a;
    case Op::exp: return a == -kInfinity ? 0 : kUnknown;
    case Op::add: return a == -kInfinity || b == -kInfinity ? -kInfinity : only_extreme(a + b);
    case Op::subtract: return a == -kInfinity ? a : only_extreme(a - b);
    case Op::minimum: return a == -kInfinity ? a : kUnknown;
    case Op::multiply: return zero_wins && (a == 0 || b == 0) ? 0 : only_extreme(a * b);
    case Op::divide: return only_extreme(a / b);
    default: return kUnknown;
  }
}

double fold(const Attention& attention, const Instruction& each, std::span<const double> known) {
  if (each.op == Op::scalar) return scalar_of(attention.formula, each);
  const auto input = [&](std::size_t i) {
    return i < each.inputs().size() ? known[each.args[i]] : kUnknown;
  };
  const double a = input(0);
  const double b = input(1);
  if (each.op == Op::where)
    return !std::isnan(a) ? input(a != 0 ? 1 : 2) : b == input(2) ? b : kUnknown;
  if (each.op == Op::equal || each.op == Op::not_equal)
    return std::isunordered(a, b) ? kUnknown : (a == b) == (each.op == Op::equal) ? 1 : 0;
  if (each.dtype == bool_ && (each.op == Op::bitwise_or || each.op == Op::bitwise_and)) {
    const double wins = each.op == Op::bitwise_or ? 1 : 0;
    return a == wins || b == wins ? wins : kUnknown;
  }
  return is_floating(each.dtype) ? arithmetic(each.op, a, b, attention.zero_wins) : kUnknown;
}

bool hides(const Attention& attention, Mask mask) {
  using enum Mask::Hiding;
  std::vector<double> known;
  known.reserve(attention.formula.code.size());
  for (const Instruction& each : attention.formula.code) {
    known.push_back(known.size() != mask.value         ? fold(attention, each, known)
                    : mask.hiding == is_minus_infinity ? -kInfinity
                    : mask.hiding == is_true           ? 1
                                                       : 0);
  }
  return std::ranges::all_of(attention.sums(), [&](const Attention::Sum& sum) {
    return known[sum.score] == (attention.normalises ? -kInfinity : 0);
  });
}

/// One that differs for each of a batch is looked at as often as the weights are computed, which
/// pays only if it has a say in each pair.
bool is_worth_looking_at(const Attention& attention, Value value) {
  const Program& formula = attention.formula;
  const std::vector<bool> is_needed = needed_for(formula, {&value, 1});
  Shape varies = Shape::filled(formula.rank(), 0);
  int cost = 0;
  for (std::size_t i = 0; i < formula.code.size(); ++i) {
    const Instruction& each = formula.code[i];
    if (!is_needed[i]) continue;
    cost += info(each.op).cost;
    // A float that is worked out is a bias.
    if (is_floating(formula.code[value].dtype) && is_floating(each.dtype) &&
        info(each.op).arity == 2)
      return false;
    for (int axis = 0; has_operand(each.op) && axis < formula.rank(); ++axis)
      varies[axis] |= formula.operands[each.slot()].strides[axis];
  }
  const Shape in_batch = sub_shape(varies, 0, attention.query_axis());
  const bool is_shared = in_batch.empty() || std::ranges::count(in_batch, 0) > 0;
  const int sides = (varies[attention.query_axis()] != 0 ? 1 : 0) + (varies.back() != 0 ? 1 : 0);
  return cost <= kMaxMaskCost && sides >= (is_shared ? 1 : 2);
}

bool is_zero(const Program& program, Value value) {
  return program.code[value].op == Op::scalar && scalar_of(program, program.code[value]) == 0;
}

/// Whether `test` holds only where a factor of the product is zero.
bool tests_factors(const Program& program, const Instruction& test, const Instruction& product) {
  if (test.op == Op::bitwise_or) {
    return std::ranges::all_of(test.inputs(), [&](Value each) {
      return tests_factors(program, program.code[each], product);
    });
  }
  return test.op == Op::equal && is_zero(program, test.args[1]) &&
         std::ranges::count(product.inputs(), test.args[0]) > 0;
}

}  // namespace

std::vector<Value> find_guarded_products(const Attention& attention) {
  const Program& formula = attention.formula;
  std::vector<Value> found;
  for (Value value = 0; attention.zero_wins && !attention.normalises && value < formula.end();
       ++value) {
    const auto [test, guard, product] = formula.code[value].args;
    if (formula.code[value].op == Op::where && is_zero(formula, guard) &&
        formula.code[product].op == Op::multiply &&
        tests_factors(formula, formula.code[test], formula.code[product]))
      found.push_back(value);
  }
  return found;
}

std::vector<Mask> find_masks(const Attention& attention) {
  using enum Mask::Hiding;
  const std::vector<Instruction>& code = attention.formula.code;
  const std::vector<bool> follows_dot = attention.values_after_dots();
  std::vector<bool> meets_dot(code.size());
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const Value input : code[i].inputs())
      meets_dot[input] = meets_dot[input] || follows_dot[i];
  }
  std::vector<Mask> masks;
  for (Value value = 0; value < attention.formula.end(); ++value) {
    if (follows_dot[value] || !meets_dot[value] || code[value].op == Op::scalar) continue;
    for (const Mask::Hiding hiding : {is_false, is_true, is_minus_infinity}) {
      const DType dtype = code[value].dtype;
      if ((hiding == is_minus_infinity ? is_floating(dtype) : dtype == bool_) &&
          hides(attention, {value, hiding}) && is_worth_looking_at(attention, value)) {
        masks.push_back({value, hiding});
        break;
      }
    }
  }
  return masks;
}

std::vector<bool> needed_for(const Program& program, std::span<const Value> results) {
  std::vector<bool> is_needed(program.code.size());
  for (const Value value : results) is_needed[value] = true;
  for (std::size_t i = program.code.size(); i-- > 0;) {
    for (const Value input : program.code[i].inputs())
      is_needed[input] = is_needed[input] || is_needed[i];
  }
  return is_needed;
}

Program finiteness_test(const Attention& attention, const Attention::Vectors& vectors,
                        std::int64_t length, Operand flag) {
  Operand source = attention.operand(vectors);
  Layout all = attention.formula.layout_of(source);
  all.append(length, vectors.step);
  all = without_broadcast(all);
  source.strides = all.strides;
  flag.strides = Strides::filled(all.rank(), 0);
  Program test{.extents = all.shape};
  const Value x = test.emit(Op::load, source.dtype, {test.add(source)});
  const DType dtype = compute_type(source.dtype);
  test.scalars = {dtype == float64 ? scalar_bits(kInfinity)
                                   : scalar_bits(std::numeric_limits<float>::infinity())};
  const Value size = test.emit(Op::abs, dtype, {x});
  const Value is_finite = test.emit(Op::less, bool_, {size, test.emit(Op::scalar, dtype, {0})});
  test.stores.push_back({test.emit(Op::min, bool_, {is_finite}), test.add(std::move(flag))});
  normalise(test, Shape::filled(all.rank(), 1));
  return test;
}

}  // namespace plait::kernel

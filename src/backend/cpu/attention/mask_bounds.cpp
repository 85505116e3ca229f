#include "backend/cpu/attention/mask_bounds.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/dtypes.h"

namespace plait::cpu::attention {
namespace {

using kernel::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A double holds every integer below this.
constexpr double kExactIntegers = 0x1p53;

bool is_known(Interval x) { return x.low <= x.high; }
bool is_finite(Interval x) { return std::isfinite(x.low) && std::isfinite(x.high); }

/// Rounding keeps the order of numbers, and wrapping around does not.
Interval rounded(Interval x, DType dtype) {
  if (!is_known(x)) return {};
  return with_type(dtype, [&]<class T>() -> Interval {
    if constexpr (std::same_as<T, bool>) {
      return {x.low > 0 || x.high < 0 ? 1.0 : 0.0, x.is(0) ? 0.0 : 1.0};
    } else if constexpr (std::integral<T>) {
      using Limits = std::numeric_limits<T>;
      const bool fits = x.low >= static_cast<double>(Limits::min()) &&
                        x.high <= static_cast<double>(Limits::max()) &&
                        std::max(-x.low, x.high) < kExactIntegers;
      return fits ? Interval{std::trunc(x.low), std::trunc(x.high)} : Interval{};
    } else if constexpr (is_complex(dtype_of<T>)) {
      return {};
    } else {
      return {static_cast<double>(T(x.low)), static_cast<double>(T(x.high))};
    }
  });
}

Interval bound_array(const std::byte* data, DType dtype, std::int64_t count) {
  const Interval found = with_type(dtype, [&]<class T>() -> Interval {
    if constexpr (is_complex(dtype_of<T>)) {
      return {};
    } else {
      using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
      using Number = std::conditional_t<std::integral<T>, Stored, double>;
      const auto* values = reinterpret_cast<const Stored*>(data);
      auto low = static_cast<Number>(values[0]);
      Number high = low;
      for (std::int64_t i = 0; i < count; ++i) {
        const auto x = static_cast<Number>(values[i]);
        // An interval cannot tell of NaN, or of the sign of zero.
        if (!std::integral<T> && (std::isnan(x) || (x == 0 && std::signbit(x)))) return {};
        low = std::min(low, x);
        high = std::max(high, x);
      }
      return {static_cast<double>(low), static_cast<double>(high)};
    }
  });
  return rounded(found, dtype);
}

Interval truth(bool always, bool never) { return {always ? 1.0 : 0.0, never ? 0.0 : 1.0}; }

Interval bound_logic(Op op, Interval a, Interval b) {
  const bool are_equal = a.is(b.low) && b.is(b.low);
  const bool are_apart = a.high < b.low || b.high < a.low;
  switch (op) {
    case Op::less: return truth(a.high < b.low, a.low >= b.high);
    case Op::less_equal: return truth(a.high <= b.low, a.low > b.high);
    case Op::equal: return truth(are_equal, are_apart);
    case Op::not_equal:
    case Op::bitwise_xor: return truth(are_apart, are_equal);
    case Op::minimum:
    case Op::bitwise_and: return truth(a.is(1) && b.is(1), a.is(0) || b.is(0));
    case Op::maximum:
    case Op::bitwise_or: return truth(a.is(1) || b.is(1), a.is(0) && b.is(0));
    default: return {};
  }
}

Interval bound_arithmetic(Op op, Interval a, Interval b) {
  if (!is_finite(a) || !is_finite(b)) return {};
  switch (op) {
    case Op::add: return {a.low + b.low, a.high + b.high};
    case Op::subtract: return {a.low - b.high, a.high - b.low};
    case Op::negative: return {-a.high, -a.low};
    case Op::abs: return {std::max({0.0, a.low, -a.high}), std::max(-a.low, a.high)};
    case Op::multiply: {
      const auto [low, high] =
          std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    default: return {};
  }
}

}  // namespace

MaskBounds::MaskBounds(const Geometry& geometry, const ScoreCode& code,
                       std::span<const kernel::Mask> masks, const ScoreMachine& machine,
                       Origins origins)
    : geometry_(geometry), code_(code), masks_(masks), machine_(machine), origins_(origins) {
  if (masks.empty()) return;
  const std::vector<kernel::Instruction>& formula = geometry.kernel.formula.code;
  bounds_.resize(formula.size());
  std::vector<bool> is_needed(formula.size());
  for (const kernel::Mask& mask : masks) is_needed[mask.value] = true;
  for (auto value = static_cast<kernel::Value>(formula.size()); value-- > 0;) {
    if (!is_needed[value]) continue;
    needed_.push_back(value);
    // The machine computes the others, whatever their ops.
    if (code.nodes[code.node_of[value]].level != Level::pair) continue;
    for (const kernel::Value input : formula[value].inputs()) is_needed[input] = true;
  }
  std::ranges::reverse(needed_);
}

Visibility MaskBounds::look_at(const Block& block) {
  using enum kernel::Mask::Hiding;
  for (const kernel::Value value : needed_) bounds_[value] = bound(value, block);
  Visibility found;
  for (std::size_t i = 0; i < masks_.size(); ++i) {
    const auto [value, hiding] = masks_[i];
    const Interval x = bounds_[value];
    if (x.is(hiding == is_minus_infinity ? -kInfinity : hiding == is_true ? 1 : 0))
      return {.is_hidden = true};
    const bool is_clear =
        hiding == is_false ? x.is(1) : x.is(0) && (hiding == is_true || !std::signbit(x.low));
    if (is_clear && i < ScoreCode::kMaxFoldedMasks) found.clear |= 1U << i;
    found.is_settled = found.is_settled && is_clear;
  }
  return found;
}

Interval MaskBounds::bound(kernel::Value value, const Block& block) const {
  const kernel::Instruction& instruction = geometry_.kernel.formula.code[value];
  const Node& node = code_.nodes[code_.node_of[value]];
  const Op op = instruction.op;
  if (op == Op::index) {
    const int operand = instruction.slot();
    const std::int64_t first = geometry_.position(operand, origins_, block);
    const std::int64_t by_query = (block.queries - 1) * geometry_.query_stride(operand);
    const std::int64_t by_key = (block.keys - 1) * geometry_.key_stride(operand);
    const auto [low, high] = std::minmax({std::int64_t{0}, by_query, by_key, by_query + by_key});
    return rounded({static_cast<double>(first + low), static_cast<double>(first + high)}, int64);
  }
  if (node.level != Level::pair) {
    if (node.home == Node::kNone) return {};
    const std::int64_t count = node.level == Level::query ? block.queries
                               : node.level == Level::key ? block.keys
                                                          : 1;
    return bound_array(machine_.values(node, block), node.dtype, count);
  }
  if (op == Op::load) return bound_load(instruction.slot(), block);
  const Interval a = bounds_[instruction.inputs().front()];
  const Interval b = bounds_[instruction.inputs().back()];
  if (op == Op::cast) return rounded(a, instruction.dtype);
  if (op == Op::where) {
    if (a.is(0)) return b;
    return a.is(1) ? bounds_[instruction.args[1]] : Interval{};
  }
  if (instruction.dtype == bool_) return bound_logic(op, a, b);
  return rounded(bound_arithmetic(op, a, b), instruction.dtype);
}

/// It is known only if all elements are the same, so that most blocks of others cost little.
Interval MaskBounds::bound_load(int operand, const Block& block) const {
  const DType dtype = geometry_.operand(operand).dtype;
  const std::int64_t size = itemsize(dtype);
  const std::byte* const first = geometry_.address(operand, origins_, block);
  std::pair runs{block.queries, geometry_.query_stride(operand) * size};
  std::pair run{block.keys, geometry_.key_stride(operand) * size};
  if (runs.second == size) std::swap(runs, run);
  const auto repeats = [&](const std::byte* start) {
    if (run.second == size) return std::memcmp(start, start + size, (run.first - 1) * size) == 0;
    for (std::int64_t i = 1; i < run.first; ++i) {
      if (std::memcmp(start, start + i * run.second, size) != 0) return false;
    }
    return true;
  };
  for (std::int64_t i = 0; i < runs.first; ++i) {
    const std::byte* const start = first + i * runs.second;
    if (std::memcmp(first, start, size) != 0 || !repeats(start)) return {};
  }
  return bound_array(first, dtype, 1);
}

}  // namespace plait::cpu::attention

// The scalar operations that kernels are made of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace plait::kernel {

enum class Op : std::uint8_t {
  // Sources.
  scalar,
  index,
  load,
  guarded_load,  // A load where its argument is true. Elsewhere it gives some other element.
  gather,
  // One argument.
  cast,
  negative,
  abs,
  floor,
  ceil,
  trunc,
  round,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  log2,
  log10,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  zigzag,  // Of a signed integer: the bits of 2x, or below zero of -2x - 1.
  // Two arguments.
  add,
  subtract,
  multiply,
  divide,     // Integers round down; x / 0 is 0, and the lowest value over -1 wraps.
  remainder,  // Floats take the dividend's sign. Integers take the divisor's, and x % 0 is 0.
  pow,        // A negative integer power truncates to 0, 1 or -1.
  minimum,    // NaN wins, as in `maximum`.
  maximum,
  atan2,
  hypot,
  copysign,
  nextafter,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  shift_left,  // A count past the width, or below zero, shifts every bit out.
  shift_right,
  equal,
  not_equal,
  less,
  less_equal,
  multiply_high,  // The upper half of the full product of two uint32 or uint64.
  philox,         // The first two words of Philox4x32-10, from a 64-bit counter and key.
  resolve_index,  // A signed index, counted from the end if negative, and clamped to an extent.
  // Three arguments.
  where,
  // Reductions.
  sum,
  prod,
  min,
  max,
  argmin,  // The first of the best, where NaN is best of all, as in `argmax`.
  argmax,
  complex_prod,  // Takes real and imaginary parts, and gives the real part of the product.
  second,        // The imaginary part that goes with a `complex_prod`.
};

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;  // How many earlier values it reads.
  int cost;   // Roughly, in additions. It decides between recomputing a value and storing it.
};

inline constexpr auto kOps = std::to_array<OpInfo>({
    {Op::scalar, "scalar", 0, 0},
    {Op::index, "index", 0, 1},
    {Op::load, "load", 0, 0},
    {Op::guarded_load, "guarded_load", 1, 1},
    {Op::gather, "gather", 1, 8},
    {Op::cast, "cast", 1, 1},
    {Op::negative, "negative", 1, 1},
    {Op::abs, "abs", 1, 1},
    {Op::floor, "floor", 1, 1},
    {Op::ceil, "ceil", 1, 1},
    {Op::trunc, "trunc", 1, 1},
    {Op::round, "round", 1, 1},
    {Op::sqrt, "sqrt", 1, 5},
    {Op::exp, "exp", 1, 10},
    {Op::expm1, "expm1", 1, 20},
    {Op::log, "log", 1, 12},
    {Op::log1p, "log1p", 1, 20},
    {Op::log2, "log2", 1, 20},
    {Op::log10, "log10", 1, 20},
    {Op::sin, "sin", 1, 20},
    {Op::cos, "cos", 1, 20},
    {Op::tan, "tan", 1, 30},
    {Op::asin, "asin", 1, 20},
    {Op::acos, "acos", 1, 20},
    {Op::atan, "atan", 1, 20},
    {Op::sinh, "sinh", 1, 30},
    {Op::cosh, "cosh", 1, 30},
    {Op::tanh, "tanh", 1, 12},
    {Op::asinh, "asinh", 1, 40},
    {Op::acosh, "acosh", 1, 40},
    {Op::atanh, "atanh", 1, 40},
    {Op::erf, "erf", 1, 20},
    {Op::zigzag, "zigzag", 1, 1},
    {Op::add, "add", 2, 1},
    {Op::subtract, "subtract", 2, 1},
    {Op::multiply, "multiply", 2, 1},
    {Op::divide, "divide", 2, 4},
    {Op::remainder, "remainder", 2, 40},
    {Op::pow, "pow", 2, 50},
    {Op::minimum, "minimum", 2, 1},
    {Op::maximum, "maximum", 2, 1},
    {Op::atan2, "atan2", 2, 30},
    {Op::hypot, "hypot", 2, 20},
    {Op::copysign, "copysign", 2, 1},
    {Op::nextafter, "nextafter", 2, 20},
    {Op::bitwise_and, "bitwise_and", 2, 1},
    {Op::bitwise_or, "bitwise_or", 2, 1},
    {Op::bitwise_xor, "bitwise_xor", 2, 1},
    {Op::shift_left, "shift_left", 2, 1},
    {Op::shift_right, "shift_right", 2, 1},
    {Op::equal, "equal", 2, 1},
    {Op::not_equal, "not_equal", 2, 1},
    {Op::less, "less", 2, 1},
    {Op::less_equal, "less_equal", 2, 1},
    {Op::multiply_high, "multiply_high", 2, 2},
    {Op::philox, "philox", 2, 60},
    {Op::resolve_index, "resolve_index", 2, 3},
    {Op::where, "where", 3, 1},
    {Op::sum, "sum", 1, 1},
    {Op::prod, "prod", 1, 1},
    {Op::min, "min", 1, 1},
    {Op::max, "max", 1, 1},
    {Op::argmin, "argmin", 1, 2},
    {Op::argmax, "argmax", 1, 2},
    {Op::complex_prod, "complex_prod", 2, 6},
    {Op::second, "second", 1, 0},
});

constexpr const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }

static_assert(
    [] {
      for (const OpInfo& row : kOps) {
        if (&info(row.op) != &row) return false;
      }
      return kOps.back().op == Op::second;
    }(),
    "kOps has a row for each Op, in the same order");

constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }
constexpr bool is_reduction(Op op) { return op >= Op::sum && op <= Op::complex_prod; }
constexpr bool finds_position(Op op) { return op == Op::argmin || op == Op::argmax; }
/// Whether the position that it reads depends on its argument.
constexpr bool is_indirect(Op op) { return op == Op::guarded_load || op == Op::gather; }
constexpr bool has_operand(Op op) { return op >= Op::index && op <= Op::gather; }

}  // namespace plait::kernel

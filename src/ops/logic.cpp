// Comparisons, logic and bit operations.
#include <cmath>
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "ops/complex.h"
#include "ops/widening.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

using kernel::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// What a comparison gives when its left side is known to be the lesser, or the greater.
bool outcome(Op op, bool left_is_less) {
  return op == Op::not_equal || (op != Op::equal && left_is_less);
}

/// No dtype holds a device's widest integers of both kinds, but a negative number settles the
/// matter.
Tensor compare_mixed_signs(std::string_view name, Op op, Pair operands) {
  const bool left_is_signed = is_signed_integer(operands.a.dtype());
  const Tensor settled = (left_is_signed ? operands.a : operands.b) < 0;
  const DType natural = nearest(uint64, operands.a);
  auto [a, b] = as_tensors(name, std::move(operands.a), std::move(operands.b), natural);
  return where(settled, outcome(op, left_is_signed),
               primitive::map(name, op, std::move(a), std::move(b)));
}

/// `answer` for each element.
Tensor everywhere(Tensor x, bool answer) {
  return where(astype(std::move(x), bool_), answer, answer);
}

/// A comparison of integers with a real number is one with the integer at or below it.
Tensor compare_with_real(std::string_view name, Op op, Tensor x, double value, bool x_is_left) {
  if (std::isnan(value)) return everywhere(std::move(x), op == Op::not_equal);
  const DType dtype = x.dtype() == bool_ ? uint8 : x.dtype();
  const double whole = std::floor(value);
  if (!holds_truncated(dtype, whole))
    return everywhere(std::move(x), outcome(op, x_is_left == (value > 0)));
  if (whole != value) {
    if (op == Op::equal || op == Op::not_equal) return everywhere(std::move(x), op != Op::equal);
    op = x_is_left ? Op::less_equal : Op::less;
  }
  auto [a, b] = as_tensors(name, std::move(x), whole, dtype);
  if (!x_is_left) std::swap(a, b);
  return primitive::map(name, op, std::move(a), std::move(b));
}

/// Rounding keeps the order of an integer and a float, but may make them equal. The float is then
/// whole, and the two are compared as integers.
Tensor compare_with_floats(std::string_view name, Op op, const Tensor& integers, Tensor floats,
                           bool integers_are_left) {
  const auto in_order = [&](const Tensor& own, const Tensor& other) {
    return integers_are_left ? primitive::map(name, op, own, other)
                             : primitive::map(name, op, other, own);
  };
  const DType whole = integers.dtype();
  const Tensor real = widened(detach(std::move(floats)));
  const Tensor rounded = astype(integers, real.dtype());
  Tensor plain = in_order(rounded, real);
  if (itemsize(whole) < itemsize(real.dtype())) return plain;
  // The largest integers round up to a float that is beyond them all.
  const double limit = std::ldexp(1.0, 8 * itemsize(whole) - (is_signed_integer(whole) ? 1 : 0));
  return where(
      rounded == real,
      where(real < limit, in_order(integers, astype(real, whole)), outcome(op, integers_are_left)),
      std::move(plain));
}

Scalar::Kind kind_in(const Operand& x) {
  return x.is_scalar() ? x.scalar().kind() : kind_of(x.tensor().dtype());
}

/// Integers, or bools, with a floating operand. Neither is rounded to the other's dtype.
Tensor compare_mixed_kinds(std::string_view name, Op op, Tensor integers, Operand other,
                           bool integers_are_left) {
  const bool has_parts = kind_in(other) == Scalar::Kind::complex;
  if (has_parts && op != Op::equal && op != Op::not_equal)
    fail_dtype(name, promote(integers, other));
  if (other.is_scalar()) {
    if (other.scalar().imag() != 0) return everywhere(std::move(integers), op == Op::not_equal);
    return compare_with_real(name, op, std::move(integers), other.scalar().real(),
                             integers_are_left);
  }
  if (!has_parts) {
    return compare_with_floats(name, op, integers, std::move(other).tensor(), integers_are_left);
  }
  const auto [re, im] = complex::split(std::move(other).tensor());
  return where(im == 0, compare_with_floats(name, op, integers, re, integers_are_left),
               op == Op::not_equal);
}

Tensor compare(std::string_view name, Op op, Operand left, Operand right) {
  if (left.is_scalar() && right.is_scalar()) {
    graph::Graph& graph = common_graph(name, left, right);
    left = exact_constant(left.scalar(), graph);
    right = exact_constant(right.scalar(), graph);
  }
  const DType dtype = promote(left, right);
  if (is_floating(dtype)) {
    const auto has_integers = [](const Operand& x) {
      return !x.is_scalar() && !is_floating(x.tensor().dtype());
    };
    if (has_integers(left) && kind_in(right) >= Scalar::Kind::real)
      return compare_mixed_kinds(name, op, std::move(left).tensor(), std::move(right), true);
    if (has_integers(right) && kind_in(left) >= Scalar::Kind::real)
      return compare_mixed_kinds(name, op, std::move(right).tensor(), std::move(left), false);
  }
  if (left.is_scalar() != right.is_scalar()) {
    const Scalar& scalar = (left.is_scalar() ? left : right).scalar();
    if (!fits(scalar, dtype)) {
      const bool known = outcome(op, left.is_scalar() == (scalar.real() < 0));
      return everywhere(std::move(left.is_scalar() ? right : left).tensor(), known);
    }
  } else if (is_integer(left.tensor().dtype()) && is_integer(right.tensor().dtype()) &&
             (!is_integer(dtype) || nearest(dtype, left.tensor()) != dtype)) {
    return compare_mixed_signs(name, op, {std::move(left).tensor(), std::move(right).tensor()});
  }
  auto [a, b] = as_tensors(name, std::move(left), std::move(right), dtype);
  if (!is_complex(dtype)) return primitive::map(name, op, std::move(a), std::move(b));
  if (op != Op::equal && op != Op::not_equal) fail_dtype(name, dtype);
  const complex::Parts x = complex::split(std::move(a));
  const complex::Parts y = complex::split(std::move(b));
  return primitive::map(name, op == Op::equal ? Op::bitwise_and : Op::bitwise_or,
                        primitive::map(name, op, x.re, y.re), primitive::map(name, op, x.im, y.im));
}

Tensor on_bits(std::string_view name, Op op, Operand left, Operand right) {
  DType dtype = promote(left, right);
  if (is_floating(dtype)) fail_dtype(name, dtype);
  if (dtype == bool_ && (op == Op::shift_left || op == Op::shift_right)) dtype = int8;
  auto [a, b] = as_tensors(name, std::move(left), std::move(right), dtype);
  return primitive::map(name, op, std::move(a), std::move(b));
}

Tensor on_truth(std::string_view name, Op op, Operand left, Operand right) {
  auto [a, b] = as_tensors(name, std::move(left), std::move(right), bool_);
  return primitive::map(name, op, std::move(a), std::move(b));
}

/// Tests a real tensor, or both parts of a complex one and joins the answers with `join`.
template <class Test>
Tensor classify(Tensor x, Op join, const Test& test) {
  const DType dtype = floating(x.dtype());
  if (!is_complex(dtype)) return test(astype(std::move(x), dtype));
  const auto [re, im] = complex::split(std::move(x));
  return primitive::map("classify", join, test(re), test(im));
}

}  // namespace

Tensor equal(Operand a, Operand b) {
  return compare("equal", Op::equal, std::move(a), std::move(b));
}

Tensor not_equal(Operand a, Operand b) {
  return compare("not_equal", Op::not_equal, std::move(a), std::move(b));
}

Tensor less(Operand a, Operand b) { return compare("less", Op::less, std::move(a), std::move(b)); }

Tensor less_equal(Operand a, Operand b) {
  return compare("less_equal", Op::less_equal, std::move(a), std::move(b));
}

Tensor greater(Operand a, Operand b) {
  return compare("greater", Op::less, std::move(b), std::move(a));
}

Tensor greater_equal(Operand a, Operand b) {
  return compare("greater_equal", Op::less_equal, std::move(b), std::move(a));
}

Tensor isnan(Tensor x) {
  return classify(std::move(x), Op::bitwise_or, [](const Tensor& t) { return not_equal(t, t); });
}

Tensor isinf(Tensor x) {
  return classify(std::move(x), Op::bitwise_or,
                  [](const Tensor& t) { return abs(t) == kInfinity; });
}

Tensor isfinite(Tensor x) {
  return classify(std::move(x), Op::bitwise_and,
                  [](const Tensor& t) { return abs(t) < kInfinity; });
}

Tensor signbit(Tensor x) {
  if (is_complex(x.dtype())) fail_dtype("signbit", x.dtype());
  return copysign(1, std::move(x)) < 0;
}

Tensor logical_and(Operand a, Operand b) {
  return on_truth("logical_and", Op::bitwise_and, std::move(a), std::move(b));
}

Tensor logical_or(Operand a, Operand b) {
  return on_truth("logical_or", Op::bitwise_or, std::move(a), std::move(b));
}

Tensor logical_xor(Operand a, Operand b) {
  return on_truth("logical_xor", Op::bitwise_xor, std::move(a), std::move(b));
}

Tensor logical_not(Tensor x) { return logical_xor(std::move(x), true); }

Tensor where(Tensor condition, Operand yes, Operand no) {
  const DType dtype = promote(yes, no, &condition);
  graph::Graph& graph = *node_of(condition)->graph;
  Tensor a = as_tensor("where", std::move(yes), dtype, graph);
  Tensor b = as_tensor("where", std::move(no), dtype, graph);
  Tensor test = astype(std::move(condition), bool_);
  if (!is_complex(dtype))
    return primitive::where("where", std::move(test), std::move(a), std::move(b));
  const complex::Parts x = complex::split(std::move(a));
  const complex::Parts y = complex::split(std::move(b));
  return complex::join(
      {primitive::where("where", test, x.re, y.re), primitive::where("where", test, x.im, y.im)});
}

Tensor bitwise_and(Operand a, Operand b) {
  return on_bits("bitwise_and", Op::bitwise_and, std::move(a), std::move(b));
}

Tensor bitwise_or(Operand a, Operand b) {
  return on_bits("bitwise_or", Op::bitwise_or, std::move(a), std::move(b));
}

Tensor bitwise_xor(Operand a, Operand b) {
  return on_bits("bitwise_xor", Op::bitwise_xor, std::move(a), std::move(b));
}

Tensor bitwise_invert(Tensor x) {
  Tensor ones = primitive::constant(x.device(), x.dtype(), {}, -1);
  return on_bits("bitwise_invert", Op::bitwise_xor, std::move(x), std::move(ones));
}

Tensor bitwise_left_shift(Operand a, Operand b) {
  return on_bits("bitwise_left_shift", Op::shift_left, std::move(a), std::move(b));
}

Tensor bitwise_right_shift(Operand a, Operand b) {
  return on_bits("bitwise_right_shift", Op::shift_right, std::move(a), std::move(b));
}

}  // namespace plait

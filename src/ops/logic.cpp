// Comparisons, logic and bit operations.
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "ops/complex.h"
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

Tensor compare(std::string_view name, Op op, Operand left, Operand right) {
  const DType dtype = promote(left, right);
  if (left.is_scalar() != right.is_scalar()) {
    const Scalar& scalar = (left.is_scalar() ? left : right).scalar();
    if (!fits(scalar, dtype)) {
      const Tensor x = std::move(left.is_scalar() ? right : left).tensor();
      const bool known = outcome(op, left.is_scalar() == (scalar.real() < 0));
      return where(astype(x, bool_), known, known);
    }
  } else if (!left.is_scalar() && is_integer(left.tensor().dtype()) &&
             is_integer(right.tensor().dtype()) &&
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

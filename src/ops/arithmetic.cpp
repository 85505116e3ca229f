// Arithmetic and rounding.
#include <cmath>
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/check.h"
#include "ops/complex.h"
#include "ops/widening.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {
namespace {

using kernel::Op;

/// Of complex numbers, a node may be a sum, a difference or a product.
Tensor mapped(std::string_view name, Op op, Pair operands) {
  return primitive::map(name, op, std::move(operands.a), std::move(operands.b));
}

/// For an op that acts on the parts of complex numbers separately.
Tensor partwise(Op op, Tensor x) {
  if (!is_complex(x.dtype())) return primitive::map(op, std::move(x));
  const complex::Parts z = complex::split(std::move(x));
  return complex::join({primitive::map(op, z.re), primitive::map(op, z.im)});
}

using ComplexOp = complex::Parts (*)(const complex::Parts&, const complex::Parts&);

/// Complex powers below this are products, whose error grows with their factors.
constexpr int kMostFactors = 100;

Tensor whole_power(Tensor z, int power) {
  if (power < 0) return 1 / whole_power(std::move(z), -power);
  if (power == 1) return copy(std::move(z));
  const Tensor root = power < 4 ? z : whole_power(z, power / 2);
  return power % 2 == 0 ? root * root : root * root * z;
}

Tensor real_or_complex(std::string_view name, Op op, ComplexOp on_parts, Pair operands) {
  auto& [a, b] = operands;
  if (!is_complex(a.dtype())) return primitive::map(name, op, std::move(a), std::move(b));
  broadcast(name, a.shape(), b.shape());
  tape::Entry entry(a, b);
  if (entry) entry.set_map(op, a, b);
  return entry.finish(complex::join(
      on_parts(complex::split(detach(std::move(a))), complex::split(detach(std::move(b))))));
}

/// Where NumPy has no arithmetic on bools, it counts them as int8.
DType not_bool(DType dtype) { return dtype == bool_ ? int8 : dtype; }

Pair ordered_operands(std::string_view name, Operand a, Operand b, DType dtype) {
  if (is_complex(dtype)) fail_dtype(name, dtype);
  return as_tensors(name, std::move(a), std::move(b), dtype);
}

Tensor extreme(Op op, Operand a, Operand b) {
  const DType dtype = promote(a, b);
  return mapped(info(op).name, op,
                ordered_operands(info(op).name, std::move(a), std::move(b), dtype));
}

/// A division of floats that rounds towards zero, and where that differs from rounding down.
struct Truncated {
  Tensor a;
  Tensor b;
  Tensor rest;
  Tensor overshoots;
};

Truncated divide_truncating(std::string_view name, Pair operands) {
  const DType wide = compute_type(operands.a.dtype());
  const Tensor a = astype(detach(std::move(operands.a)), wide);
  const Tensor b = astype(detach(std::move(operands.b)), wide);
  const Tensor rest = primitive::map(name, Op::remainder, a, b);
  return {a, b, rest, (rest != 0) & ((rest < 0) != (b < 0))};
}

/// The operand bounded on one side. Where the two are equal the gradient is the operand's.
Tensor bounded(Op op, Pair operands) {
  auto& [x, bound] = operands;
  tape::Entry entry(x, bound);
  if (entry) {
    const auto derivative = [op](const tape::Visit& visit) {
      const Tensors& saved = visit.saved;
      const Tensor is_beyond = op == Op::maximum ? saved[0] < saved[1] : saved[0] > saved[1];
      return Tensors{where(is_beyond, 0, visit.gradient()), where(is_beyond, visit.gradient(), 0)};
    };
    entry.set(derivative, x, bound);
  }
  return entry.finish(primitive::map("clip", op, detach(std::move(x)), detach(std::move(bound))));
}

Tensor rounded(Op op, Tensor x) {
  if (is_complex(x.dtype()) && op != Op::round) fail_dtype(info(op).name, x.dtype());
  return is_floating(x.dtype()) ? partwise(op, std::move(x)) : std::move(x);
}

/// An integer bound that the dtype cannot hold is as good as the nearest one that it can.
Operand bound_for(DType dtype, Operand bound) {
  if (!bound.is_scalar() || fits(bound.scalar(), dtype)) return bound;
  const double unbounded = bound.scalar().real() * std::numeric_limits<double>::infinity();
  return with_type(dtype, [&]<class T>() { return Operand(convert<T>(unbounded)); });
}

/// Whether a result of `dtype` would round an operand's integers first, where float64 need not.
/// What cancels, as in `times - 1.7e9` or `times % 60.0`, would then have no digits left.
bool rounds_integers(DType dtype, const Operand& a, const Operand& b) {
  const auto is_wide = [](const Operand& x) {
    return !x.is_scalar() && is_wide_integer(x.tensor().dtype()) &&
           precise_type(x.tensor()) == float64;
  };
  return is_real_floating(dtype) && dtype != float64 && (is_wide(a) || is_wide(b));
}

Tensor via_float64(std::string_view name, Tensor (*operation)(Operand, Operand), Operand a,
                   Operand b) {
  const DType dtype = promote(a, b);
  auto [x, y] = as_tensors(name, std::move(a), std::move(b), float64);
  return astype(operation(std::move(x), std::move(y)), dtype);
}

/// Of signed integers, whose negative powers are no integers.
Tensor checked_power(Pair operands) {
  const DType dtype = operands.a.dtype();
  Tensor power = primitive::map("pow", Op::pow, std::move(operands.a), operands.b);
  if (power.size() == 0) return power;
  Tensor is_negative = any(std::move(operands.b) < 0);
  graph::add_check(*node_of(power), take_node(is_negative), 1, [dtype](std::uint64_t /*worst*/) {
    fail<ValueError>("pow: {} cannot be raised to a negative power; make the base a float", dtype);
  });
  return power;
}

}  // namespace

Tensor add(Operand a, Operand b) {
  const DType dtype = promote(a, b);
  if (rounds_integers(dtype, a, b)) return via_float64("add", add, std::move(a), std::move(b));
  return mapped("add", dtype == bool_ ? Op::bitwise_or : Op::add,
                as_tensors("add", std::move(a), std::move(b), dtype));
}

Tensor subtract(Operand a, Operand b) {
  const DType dtype = promote(a, b);
  if (rounds_integers(dtype, a, b))
    return via_float64("subtract", subtract, std::move(a), std::move(b));
  if (dtype == bool_) fail<DTypeError>("subtract: cannot take bool; use logical_xor");
  return mapped("subtract", Op::subtract,
                as_tensors("subtract", std::move(a), std::move(b), dtype));
}

Tensor multiply(Operand a, Operand b) {
  const DType dtype = promote(a, b);
  return mapped("multiply", Op::multiply,
                as_tensors("multiply", std::move(a), std::move(b), dtype));
}

Tensor divide(Operand a, Operand b) {
  const DType dtype = floating(promote(a, b));
  return real_or_complex("divide", Op::divide, complex::divide,
                         as_tensors("divide", std::move(a), std::move(b), dtype));
}

Tensor floor_divide(Operand a, Operand b) {
  const DType dtype = not_bool(promote(a, b));
  if (rounds_integers(dtype, a, b))
    return via_float64("floor_divide", floor_divide, std::move(a), std::move(b));
  Pair operands = ordered_operands("floor_divide", std::move(a), std::move(b), dtype);
  if (is_integer(dtype)) return mapped("floor_divide", Op::divide, std::move(operands));
  tape::Entry entry(operands.a, operands.b);
  if (entry) entry.set(tape::Constant{});
  const auto [x, y, rest, overshoots] = divide_truncating("floor_divide", std::move(operands));
  const Tensor quotient = primitive::map("floor_divide", Op::divide, x, y);
  // x / y may round up to a whole number that the true quotient falls short of, as 1 / 0.1 does.
  const Tensor whole = round((x - rest) / y) - astype(overshoots, x.dtype());
  const Tensor is_special = isinf(x) | isinf(y) | (y == 0);
  return entry.finish(astype(where(is_special, quotient, copysign(whole, quotient)), dtype));
}

Tensor remainder(Operand a, Operand b) {
  const DType dtype = not_bool(promote(a, b));
  if (rounds_integers(dtype, a, b))
    return via_float64("remainder", remainder, std::move(a), std::move(b));
  Pair operands = ordered_operands("remainder", std::move(a), std::move(b), dtype);
  if (is_integer(dtype)) return mapped("remainder", Op::remainder, std::move(operands));
  const auto derivative = [](const tape::Visit& visit) {
    return Tensors{visit.gradient(),
                   chained(visit.gradient(), -floor_divide(visit.saved[0], visit.saved[1]))};
  };
  tape::Entry entry(operands.a, operands.b);
  if (entry) entry.set(derivative, operands.a, operands.b);
  const auto [x, y, rest, overshoots] = divide_truncating("remainder", std::move(operands));
  Tensor result = where(overshoots, rest + y, rest);
  return entry.finish(astype(copysign(std::move(result), y), dtype));
}

Tensor pow(Operand base, Operand exponent) {
  const DType dtype = not_bool(promote(base, exponent));
  const bool is_known = exponent.is_scalar() && exponent.scalar().imag() == 0;
  const double power = is_known ? exponent.scalar().real() : 0;
  if (power < 0 && is_integer(dtype)) {
    fail<ValueError>("pow: {} cannot be raised to the negative power {}", dtype, exponent.scalar());
  }
  // Multiplying is within the error bound of pow for these, and many times faster.
  if ((power == 2 || power == 3) && !base.is_scalar()) {
    Tensor x = astype(astype(std::move(base).tensor(), dtype), compute_type(dtype));
    Tensor partial = power == 2 ? x : x * x;
    return astype(std::move(partial) * std::move(x), dtype);
  }
  const bool may_be_negative =
      is_integer(dtype) && !exponent.is_scalar() && is_signed_integer(exponent.tensor().dtype());
  Pair operands = as_tensors("pow", std::move(base), std::move(exponent), dtype);
  if (may_be_negative) return checked_power(std::move(operands));
  // Through logarithms, the parts that should be zero would not be.
  if (is_complex(dtype) && power == 0.5) return sqrt(std::move(operands.a));
  if (is_complex(dtype) && power != 0 && power == std::trunc(power) &&
      std::abs(power) < kMostFactors)
    return whole_power(std::move(operands.a), static_cast<int>(power));
  return real_or_complex("pow", Op::pow, complex::pow, std::move(operands));
}

Tensor minimum(Operand a, Operand b) { return extreme(Op::minimum, std::move(a), std::move(b)); }
Tensor maximum(Operand a, Operand b) { return extreme(Op::maximum, std::move(a), std::move(b)); }

Tensor clip(Tensor x, std::optional<Operand> min, std::optional<Operand> max) {
  const auto limit = [&](Op op, std::optional<Operand>& bound) {
    if (!bound) return;
    const DType own = x.dtype();
    const DType dtype = promote(x, *bound);
    x = bounded(op,
                ordered_operands("clip", std::move(x), bound_for(dtype, std::move(*bound)), dtype));
    if (kind_of(dtype) == kind_of(own)) x = astype(std::move(x), own);
  };
  limit(Op::maximum, min);
  limit(Op::minimum, max);
  return x;
}

Tensor negative(Tensor x) {
  if (x.dtype() == bool_) fail<DTypeError>("negative: cannot take bool; use logical_not");
  return partwise(Op::negative, std::move(x));
}

Tensor positive(Tensor x) {
  if (x.dtype() == bool_) fail_dtype("positive", bool_);
  return x;
}

Tensor abs(Tensor x) {
  if (x.dtype() == bool_ || is_unsigned_integer(x.dtype())) return x;
  if (!is_complex(x.dtype())) return primitive::map(Op::abs, std::move(x));
  const auto [re, im] = complex::split(std::move(x));
  return hypot(re, im);
}

Tensor sign(Tensor x) {
  const DType dtype = x.dtype();
  if (dtype == bool_) fail_dtype("sign", bool_);
  if (is_complex(dtype)) {
    const auto [re, im] = complex::split(std::move(x));
    const Tensor size = hypot(re, im);
    const Tensor divisor = where(size == 0, 1, size);
    return complex::join({where(size == 0, 0, re / divisor), where(size == 0, 0, im / divisor)});
  }
  const Tensor unit = astype(x > 0, dtype) - astype(x < 0, dtype);
  const Tensor missing = isnan(x);
  return where(missing, std::move(x), unit);
}

Tensor square(Tensor x) {
  const DType dtype = not_bool(x.dtype());
  const Tensor factor = astype(std::move(x), dtype);
  return factor * factor;
}

Tensor reciprocal(Tensor x) { return 1 / std::move(x); }

Tensor floor(Tensor x) { return rounded(Op::floor, std::move(x)); }
Tensor ceil(Tensor x) { return rounded(Op::ceil, std::move(x)); }
Tensor trunc(Tensor x) { return rounded(Op::trunc, std::move(x)); }
Tensor round(Tensor x) { return rounded(Op::round, std::move(x)); }

}  // namespace plait

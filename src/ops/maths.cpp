// The functions whose results are floating.
#include <numbers>
#include <utility>

#include "base/dtypes.h"
#include "ops/complex.h"
#include "ops/zero_gradients.h"
#include "plait/activation.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {
namespace {

using kernel::Op;

Tensor apply(Op op, Tensor x) {
  const DType dtype = floating(x.dtype());
  if (!is_complex(dtype)) return primitive::map(op, astype(std::move(x), dtype));
  // Through the parts, the branches that are not taken would spoil the gradient.
  tape::Entry entry(x);
  if (entry) entry.set_map(op, x);
  return entry.finish(complex::join(complex::maths(op, complex::split(detach(std::move(x))))));
}

Pair real_operands(std::string_view name, Operand a, Operand b) {
  const DType dtype = floating(promote(a, b));
  if (is_complex(dtype)) fail_dtype(name, dtype);
  Pair operands = as_tensors(name, std::move(a), std::move(b), dtype);
  broadcast(name, operands.a.shape(), operands.b.shape());
  return operands;
}

Tensor apply(Op op, Operand left, Operand right) {
  auto [a, b] = real_operands(info(op).name, std::move(left), std::move(right));
  return primitive::map(info(op).name, op, std::move(a), std::move(b));
}

/// A step of a little over half the spacing, once rounded, lands on the neighbour.
Tensor next_half(const Tensor& from, const Tensor& toward) {
  const bool is_brain = from.dtype() == bfloat16;
  const double unit = is_brain ? 0x1p-8 : 0x1p-11;
  const double smallest = is_brain ? 0x1p-133 : 0x1p-24;
  const double largest = is_brain ? 0x1.fep127 : 65504;
  const Tensor x = astype(from, float32);
  const Tensor step = maximum(abs(x) * (unit * (1 + 2 * unit)), smallest);
  const Tensor moved = where(toward > from, x + step, x - step);
  const Tensor next =
      where(isinf(x), copysign(largest, x), where(moved == 0, copysign(0, x), moved));
  return where(isnan(toward) | (from == toward), toward, astype(next, from.dtype()));
}

/// Equal infinities have no difference.
Tensor gap_between(const Tensor& x, const Tensor& y) {
  return where((x == y) & isinf(x), 0, x - y);
}

}  // namespace

Tensor sqrt(Tensor x) { return apply(Op::sqrt, std::move(x)); }
Tensor exp(Tensor x) { return apply(Op::exp, std::move(x)); }
Tensor expm1(Tensor x) { return apply(Op::expm1, std::move(x)); }
Tensor log(Tensor x) { return apply(Op::log, std::move(x)); }
Tensor log1p(Tensor x) { return apply(Op::log1p, std::move(x)); }
Tensor log2(Tensor x) { return apply(Op::log2, std::move(x)); }
Tensor log10(Tensor x) { return apply(Op::log10, std::move(x)); }
Tensor sin(Tensor x) { return apply(Op::sin, std::move(x)); }
Tensor cos(Tensor x) { return apply(Op::cos, std::move(x)); }
Tensor tan(Tensor x) { return apply(Op::tan, std::move(x)); }
Tensor asin(Tensor x) { return apply(Op::asin, std::move(x)); }
Tensor acos(Tensor x) { return apply(Op::acos, std::move(x)); }
Tensor atan(Tensor x) { return apply(Op::atan, std::move(x)); }
Tensor sinh(Tensor x) { return apply(Op::sinh, std::move(x)); }
Tensor cosh(Tensor x) { return apply(Op::cosh, std::move(x)); }
Tensor tanh(Tensor x) { return apply(Op::tanh, std::move(x)); }
Tensor asinh(Tensor x) { return apply(Op::asinh, std::move(x)); }
Tensor acosh(Tensor x) { return apply(Op::acosh, std::move(x)); }
Tensor atanh(Tensor x) { return apply(Op::atanh, std::move(x)); }
Tensor erf(Tensor x) { return apply(Op::erf, std::move(x)); }

Tensor rsqrt(Tensor x) {
  const DType dtype = floating(x.dtype());
  return astype(1 / sqrt(astype(std::move(x), compute_type(dtype))), dtype);
}

Tensor atan2(Operand y, Operand x) { return apply(Op::atan2, std::move(y), std::move(x)); }
Tensor hypot(Operand a, Operand b) { return apply(Op::hypot, std::move(a), std::move(b)); }

Tensor copysign(Operand magnitude, Operand sign) {
  return apply(Op::copysign, std::move(magnitude), std::move(sign));
}

Tensor nextafter(Operand from, Operand toward) {
  auto [a, b] = real_operands("nextafter", std::move(from), std::move(toward));
  if (!is_half(a.dtype()))
    return primitive::map("nextafter", Op::nextafter, std::move(a), std::move(b));
  tape::Entry entry(a, b);
  if (entry) entry.set_map(Op::nextafter, a, b);
  return entry.finish(next_half(detach(a), detach(b)));
}

Tensor logaddexp(Operand a, Operand b) {
  const Pair operands = real_operands("logaddexp", std::move(a), std::move(b));
  const DType dtype = operands.a.dtype();
  const Tensor x = astype(operands.a, compute_type(dtype));
  const Tensor y = astype(operands.b, compute_type(dtype));
  const auto derivative = [](const tape::Visit& visit) {
    const Tensor gap = gap_between(visit.saved[0], visit.saved[1]);
    return Tensors{chained(visit.gradient(), sigmoid(gap)),
                   chained(visit.gradient(), sigmoid(-gap))};
  };
  tape::Entry entry(x, y);
  if (entry) entry.set(derivative, x, y);
  const Tensor gap = abs(gap_between(detach(x), detach(y)));
  return astype(entry.finish(maximum(detach(x), detach(y)) + log1p(exp(-gap))), dtype);
}

}  // namespace plait

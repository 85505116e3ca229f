// The derivative of each scalar op. Every formula has real coefficients, so conjugating the saved
// values gives the conjugate slope that complex numbers need.
#include <cmath>
#include <numbers>
#include <utility>

#include "autograd/derivatives.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"

namespace plait::autograd {
namespace {

using kernel::Op;

/// With respect to `a`, where `y` is the output and `g` its gradient.
Tensor first(Op op, const Tensor& g, const Tensor& a, const Tensor& b, const Tensor& y) {
  switch (op) {
    case Op::negative: return -g;
    case Op::abs: return g * sign(a);
    case Op::sqrt: return g / (2 * y);
    case Op::exp: return g * y;
    case Op::expm1: return g * exp(a);
    case Op::log: return g / a;
    case Op::log1p: return g / (a + 1);
    case Op::log2: return g / (a * std::numbers::ln2);
    case Op::log10: return g / (a * std::numbers::ln10);
    case Op::sin: return g * cos(a);
    case Op::cos: return -g * sin(a);
    case Op::tan: return g * (1 + y * y);
    case Op::asin: return g / sqrt((1 - a) * (1 + a));
    case Op::acos: return -g / sqrt((1 - a) * (1 + a));
    case Op::atan: return g / (1 + a * a);
    case Op::sinh: return g * cosh(a);
    case Op::cosh: return g * sinh(a);
    case Op::tanh: return g * (1 - y * y);
    case Op::asinh: return g / (is_complex(a.dtype()) ? sqrt(a * a + 1) : hypot(a, 1));
    case Op::acosh: return g / (sqrt(a - 1) * sqrt(a + 1));
    case Op::atanh: return g / ((1 - a) * (1 + a));
    case Op::erf: return g * (2 * std::numbers::inv_sqrtpi) * exp(-a * a);
    case Op::add:
    case Op::subtract:
    case Op::nextafter: return g;
    case Op::multiply: return g * b;
    case Op::divide: return g / b;
    case Op::pow: return g * b * pow(a, where((a == 0) & (b == 0), 0, b - 1));
    case Op::minimum: return where(a == b, g * 0.5, where(a > b, 0, g));
    case Op::maximum: return where(a == b, g * 0.5, where(a < b, 0, g));
    case Op::atan2: {
      const Tensor size = hypot(a, b);
      const Tensor divisor = where(size == 0, 1, size);
      return g * (b / divisor) / divisor;
    }
    case Op::hypot: {
      const Tensor size = hypot(a, b);
      return g * (a / where(size == 0, 1, size));
    }
    case Op::copysign: return g * sign(a) * copysign(1, b);
    default: internal_error(text("{} has no derivative", info(op).name));
  }
}

/// With respect to `b`.
Tensor second(Op op, const Tensor& g, const Tensor& a, const Tensor& b) {
  switch (op) {
    case Op::subtract: return -g;
    case Op::divide: return -(g / b) * (a / b);
    case Op::pow: return g * pow(a, b) * log(where((a == 0) & (real(b) >= 0), 1, a));
    case Op::atan2: return -first(op, g, b, a, {});
    case Op::copysign:
    case Op::nextafter: return zeros_like(g);
    default: return first(op, g, b, a, {});  // The rest are symmetric.
  }
}

/// Whether its derivative passes the gradient on, or picks from it, with no multiplication.
bool has_no_slope(Op op) {
  return op == Op::add || op == Op::subtract || op == Op::negative || op == Op::nextafter ||
         op == Op::where || op == Op::minimum || op == Op::maximum;
}

/// Whether it is one finite number other than zero, as most constants are.
bool is_plain_number(const Tensor& x) {
  return x.has_value() && std::isnormal(graph::constant_value(node_of(x)).value_or(0));
}

/// Where an input has no part in the output, whatever the gradient of that: beside a factor of
/// zero, or at the bottom of a power. It has no value for other ops.
Tensor has_zero_slope(Op op, int input, const Tensor& a, const Tensor& b) {
  if (op == Op::multiply || (op == Op::divide && input == 1)) return (input == 0 ? b : a) == 0;
  return op == Op::pow && input == 0 ? (a == 0) & (real(b) > 1) : Tensor();
}

/// Where the output has no part in the result.
Tensor is_unused(const tape::Visit& visit) {
  Tensor is_zero = visit.gradient() == 0;
  return visit.root_zeros.has_value() ? std::move(is_zero) & !visit.root_zeros : is_zero;
}

}  // namespace

bool is_root(Op op) {
  return op == Op::sqrt || op == Op::pow || op == Op::asin || op == Op::acos || op == Op::acosh;
}

Tensor root_zeros(Op op, const tape::Visit& visit, int input, std::array<bool, 2> follows_root) {
  const NoGrad unrecorded;
  const bool is_linear = has_no_slope(op) || (op == Op::multiply && !follows_root[1 - input]) ||
                         (op == Op::divide && !follows_root[1]);
  if (!is_linear) return !is_unused(visit);
  if (!visit.root_zeros.has_value()) return {};
  // They go wherever a gradient would.
  tape::Visit marks{.step = visit.step,
                    .gradients = {astype(visit.root_zeros, visit.gradient().dtype())},
                    .saved = visit.saved,
                    .wanted = visit.wanted};
  return map_derivative(op, marks)[input] != 0;
}

Tensors map_derivative(Op op, tape::Visit& visit) {
  Tensors gradients(visit.wanted.size());
  if (op == Op::where) {
    if (visit.wanted[0]) gradients[0] = where(visit.saved[0], visit.gradient(), 0);
    if (visit.wanted[1]) gradients[1] = where(visit.saved[0], 0, visit.gradient());
    return gradients;
  }
  // 16-bit floats are rounded once, at the end. Where nothing was saved there is no arithmetic.
  const DType own = visit.gradient().dtype();
  const DType wide = visit.saved.empty() ? own : compute_type(own);
  visit.saved.resize(3);
  const bool is_scaling = op == Op::multiply || op == Op::divide;
  const bool is_by_number =
      (is_scaling && is_plain_number(visit.saved[1]) && !visit.wanted[1]) ||
      (op == Op::multiply && is_plain_number(visit.saved[0]) && !visit.wanted[0]);
  const bool has_slope = !has_no_slope(op) && !is_by_number;
  const Tensor is_zero = has_slope ? is_unused(visit) : Tensor();
  for (Tensor& x : visit.saved) {
    if (x.has_value()) x = astype(conj(std::move(x)), wide);
  }
  const Tensor g = astype(std::move(visit.gradients[0]), wide);
  const Tensors& saved = visit.saved;
  if (visit.wanted[0]) gradients[0] = first(op, g, saved[0], saved[1], saved[2]);
  if (gradients.size() > 1 && visit.wanted[1]) gradients[1] = second(op, g, saved[0], saved[1]);

  for (int i = 0; has_slope && i < std::ssize(gradients); ++i) {
    if (!visit.wanted[i]) continue;
    const Tensor is_flat = has_zero_slope(op, i, saved[0], saved[1]);
    gradients[i] =
        zero_where(is_flat.has_value() ? is_zero | is_flat : is_zero, std::move(gradients[i]));
  }
  return gradients;
}

Tensor map_tangent(Op op, const tape::Visit& visit, const Tensors& tangents) {
  if (op == Op::where) {
    const auto branch = [&](int i) { return visit.wanted[i] ? Operand(tangents[i]) : Operand(0); };
    return where(visit.saved[0], branch(0), branch(1));
  }
  const DType wide = compute_type(visit.step->dtype);
  Tensors saved = visit.saved;
  saved.resize(3);
  for (Tensor& x : saved) {
    if (x.has_value()) x = astype(std::move(x), wide);
  }
  Tensor total;
  for (int i = 0; i < std::ssize(tangents); ++i) {
    if (!visit.wanted[i]) continue;
    const Tensor t = astype(tangents[i], wide);
    Tensor term =
        i == 0 ? first(op, t, saved[0], saved[1], saved[2]) : second(op, t, saved[0], saved[1]);
    const bool is_by_number =
        (op == Op::multiply || (op == Op::divide && i == 0)) && is_plain_number(saved[1 - i]);
    if (!has_no_slope(op) && !is_by_number) {
      Tensor is_zero = t == 0;
      // A factor of zero wins too, unless it leaves zero as steeply: sqrt(x) * sqrt(x) is not flat.
      if (op == Op::multiply || (op == Op::divide && i == 1)) {
        const Tensor is_flat = has_zero_slope(op, i, saved[0], saved[1]);
        is_zero = is_zero | (visit.wanted[1 - i] ? is_flat & isfinite(tangents[1 - i]) : is_flat);
      }
      term = zero_where(std::move(is_zero), std::move(term));
    }
    total = total.has_value() ? std::move(total) + std::move(term) : std::move(term);
  }
  return total;
}

}  // namespace plait::autograd

// Branch cuts and the inverse functions follow W. Kahan, "Branch Cuts for Complex Elementary
// Functions" (1987).
#include "ops/complex.h"

#include <limits>
#include <numbers>
#include <utility>

#include "base/fail.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "tensor/primitives.h"

namespace plait::complex {
namespace {

using kernel::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Past this, squares overflow; and below its reciprocal they vanish.
double huge(const Tensor& x) { return x.dtype() == float32 ? 0x1p60 : 0x1p500; }

/// A product in which an exact zero wins over an infinity or a NaN.
Tensor times_unless_zero(const Tensor& factor, const Tensor& maybe_zero) {
  return where(maybe_zero == 0, maybe_zero * copysign(1, factor), factor * maybe_zero);
}

/// An infinite size stays one at an angle that is not finite, where the product is NaN.
Tensor or_unbounded(const Tensor& product, const Tensor& size, const Tensor& angle) {
  return where(isinf(size) & !isfinite(angle), size, product);
}

Parts times_i(const Parts& z) { return {-z.im, z.re}; }
Parts over_i(const Parts& z) { return {z.im, -z.re}; }

/// Whether e^x is about to overflow, though its product with a sine or a cosine may not. It is then
/// taken as two factors.
Tensor is_steep(const Tensor& x) { return x > (x.dtype() == float32 ? 80 : 700); }

Parts exp(const Parts& z) {
  const Tensor is_split = is_steep(z.re);
  const Tensor size = plait::exp(where(is_split, z.re * 0.5, z.re));
  const Tensor rest = where(is_split, size, 1);
  const Tensor angle = where((z.re == -kInfinity) & !isfinite(z.im), 0, z.im);
  return {or_unbounded(size * cos(angle) * rest, z.re, angle),
          where(angle == 0, angle, size * sin(angle) * rest)};
}

/// The hyperbolic sine and cosine of a real number, each of them short of the factor `rest`.
struct Hyperbolic {
  explicit Hyperbolic(const Tensor& x) {
    const Tensor is_split = is_steep(abs(x));
    const Tensor part = where(is_split, x * 0.5, x);
    odd = plait::sinh(part);
    even = plait::cosh(part);
    rest = where(is_split, even * 2, 1);
  }

  Tensor odd;
  Tensor even;
  Tensor rest;
};

Parts expm1(const Parts& z) {
  const Parts whole = exp(z);
  const Tensor near =
      plait::expm1(z.re) * cos(z.im) - 2 * square(sin(z.im * 0.5)) + 0;  // Never -0.
  return {where(abs(z.re) < 1, near, whole.re - 1), whole.im};
}

Parts log(const Parts& z) {
  const Tensor large = maximum(abs(z.re), abs(z.im));
  const Tensor small = minimum(abs(z.re), abs(z.im));
  const Tensor near_one = log1p((large - 1) * (large + 1) + small * small) * 0.5;
  // A power of two keeps the magnitude from overflowing, and from losing bits as a subnormal.
  const Tensor is_tiny = large < 1 / huge(large);
  const auto by_size = [&](double of_tiny, double of_large, double otherwise) {
    return where(is_tiny, of_tiny, where(large > 2, of_large, full_like(large, otherwise)));
  };
  const Tensor scale = by_size(0x1p56, 0.5, 1);
  const Tensor plain = plait::log(hypot(z.re * scale, z.im * scale)) +
                       by_size(-56 * std::numbers::ln2, std::numbers::ln2, 0);
  return {where((large > 0.5) & (large < 2), near_one, plain), atan2(z.im, z.re)};
}

Parts log1p(const Parts& z) {
  const Parts whole = log({z.re + 1, z.im});
  const Tensor near = plait::log1p(z.re * (z.re + 2) + z.im * z.im) * 0.5;
  return {where(maximum(abs(z.re), abs(z.im)) < 0.25, near, whole.re), whole.im};
}

Parts scaled(const Parts& z, double factor) { return {z.re * factor, z.im * factor}; }

Parts sqrt(const Parts& z) {
  // An even power of two brings the parts to where their sum neither overflows nor loses bits.
  const Tensor is_large = maximum(abs(z.re), abs(z.im)) > 1;
  const Tensor x = where(is_large, z.re * 0.25, z.re * 0x1p56);
  const Tensor y = where(is_large, z.im * 0.25, z.im * 0x1p56);
  const Tensor scaled_root = plait::sqrt((abs(x) + hypot(x, y)) * 0.5);
  const Tensor larger = where(is_large, scaled_root * 2, scaled_root * 0x1p-28);
  const Tensor smaller = where(larger == 0, 0, abs(z.im) / (larger * 2));
  const Tensor unbounded = isinf(z.im);
  return {where(unbounded, kInfinity, where(z.re < 0, smaller, larger)),
          where(unbounded, z.im, copysign(where(z.re < 0, larger, smaller), z.im))};
}

Parts sinh(const Parts& z) {
  const auto [odd, even, rest] = Hyperbolic(z.re);
  return {or_unbounded(times_unless_zero(cos(z.im), odd) * rest, z.re, z.im),
          where(z.im == 0, z.im, even * sin(z.im) * rest)};
}

Parts cosh(const Parts& z) {
  const auto [odd, even, rest] = Hyperbolic(z.re);
  const Tensor sine = sin(z.im);
  return {or_unbounded(even * cos(z.im) * rest, abs(z.re), z.im),
          where(sine == 0, times_unless_zero(odd, sine), times_unless_zero(sine, odd) * rest)};
}

Parts tanh(const Parts& z) {
  const Tensor t = tan(z.im);
  const Tensor s = plait::sinh(z.re);
  const Tensor beta = 1 + t * t;
  const Tensor divisor = 1 + beta * s * s;
  const Tensor saturated = isinf(z.re) | ((abs(z.re) > 20) & isfinite(z.im));
  const Tensor tail =
      where(isinf(z.re), copysign(0, z.im), 4 * t / beta * plait::exp(-2 * abs(z.re)));
  return {where(saturated, copysign(1, z.re),
                where(z.re == 0, z.re, beta * plait::sqrt(1 + s * s) * s / divisor)),
          where(z.im == 0, z.im, where(saturated, tail, t / divisor))};
}

/// Far from zero, where the products of the usual formula overflow, acos z = -i log 2z.
Parts acos(const Parts& z) {
  const Parts below = sqrt({1 - z.re, -z.im});
  const Parts above = sqrt({1 + z.re, z.im});
  const Tensor is_far = (abs(z.re) > huge(z.re)) | (abs(z.im) > huge(z.re));
  const Tensor far = plait::log(hypot(z.re * 0.5, z.im * 0.5)) + 2 * std::numbers::ln2;
  const Tensor angle = where(is_far, atan2(abs(z.im), z.re), 2 * atan2(below.re, above.re));
  return {where(z.re == 0, std::numbers::pi / 2, angle),
          where(is_far, copysign(far, -z.im), asinh(above.re * below.im - above.im * below.re))};
}

Parts asin(const Parts& z) {
  const Parts below = sqrt({1 - z.re, -z.im});
  const Parts above = sqrt({1 + z.re, z.im});
  const Tensor is_far = (abs(z.re) > huge(z.re)) | (abs(z.im) > huge(z.re));
  const Tensor far = plait::log(hypot(z.re * 0.5, z.im * 0.5)) + 2 * std::numbers::ln2;
  const Tensor adjacent = where(is_far, abs(z.im), below.re * above.re - below.im * above.im);
  return {where(z.re == 0, z.re, atan2(z.re, adjacent)),
          where(is_far, copysign(far, z.im), asinh(below.re * above.im - below.im * above.re))};
}

Parts acosh(const Parts& z) {
  const Parts w = acos(z);
  return {abs(w.im), copysign(w.re, z.im)};
}

Parts atanh(const Parts& z) {
  const Tensor x = abs(z.re);
  const Tensor size = hypot(x, z.im);
  const Tensor is_far = size > huge(x);
  // Beside the pole the squared distance from it may vanish.
  const Tensor gap = hypot(1 - x, z.im);
  const Tensor near = where(gap < 0.5, (plait::log(hypot(1 + x, z.im)) - plait::log(gap)) * 0.5,
                            plait::log1p(4 * x / (square(1 - x) + square(z.im))) * 0.25);
  const Tensor far = where(isinf(size), 0, x / size / size);
  const Tensor angle = atan2(2 * z.im, (1 - x) * (1 + x) - square(z.im)) * 0.5;
  return {where(x == 0, z.re, copysign(where(is_far, far, near), z.re)),
          where(is_far & !isnan(z.im), copysign(std::numbers::pi / 2, z.im), angle)};
}

}  // namespace

Parts split(Tensor z) {
  Tensor re = primitive::real(z);
  return {std::move(re), primitive::imag(std::move(z))};
}

Tensor join(Parts z) { return primitive::complex(std::move(z.re), std::move(z.im)); }

Parts multiply(const Parts& a, const Parts& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/// Smith's method: dividing through by the larger part of `b` keeps its square from overflowing.
Parts divide(const Parts& a, const Parts& b) {
  const Tensor flat = abs(b.re) >= abs(b.im);
  const Tensor large = where(flat, b.re, b.im);
  const Tensor small = where(flat, b.im, b.re);
  const Tensor by_zero = large == 0;
  const Tensor ratio = where(by_zero, 0, small / large);
  const Tensor divisor = where(by_zero, 0, large + small * ratio);
  return {where(flat, a.re + a.im * ratio, a.re * ratio + a.im) / divisor,
          where(flat, a.im - a.re * ratio, a.im * ratio - a.re) / divisor};
}

Parts pow(const Parts& base, const Parts& exponent) {
  const Parts power = exp(multiply(exponent, log(base)));
  const Tensor is_one = (exponent.re == 0) & (exponent.im == 0);
  const Tensor is_zero = (base.re == 0) & (base.im == 0) & (exponent.re > 0);
  return {where(is_one, 1, where(is_zero, 0, power.re)), where(is_one | is_zero, 0, power.im)};
}

Parts maths(Op op, const Parts& z) {
  switch (op) {
    case Op::sqrt: return sqrt(z);
    case Op::exp: return exp(z);
    case Op::expm1: return expm1(z);
    case Op::log: return log(z);
    case Op::log1p: return log1p(z);
    case Op::log2: return scaled(log(z), std::numbers::log2e);
    case Op::log10: return scaled(log(z), std::numbers::log10e);
    case Op::sin: return over_i(sinh(times_i(z)));
    case Op::cos: return cosh(times_i(z));
    case Op::tan: return over_i(tanh(times_i(z)));
    case Op::asin: return asin(z);
    case Op::acos: return acos(z);
    case Op::atan: return over_i(atanh(times_i(z)));
    case Op::sinh: return sinh(z);
    case Op::cosh: return cosh(z);
    case Op::tanh: return tanh(z);
    case Op::asinh: return over_i(asin(times_i(z)));
    case Op::acosh: return acosh(z);
    case Op::atanh: return atanh(z);
    default: fail<DTypeError>("{}: cannot take complex numbers", info(op).name);
  }
}

}  // namespace plait::complex

namespace plait {

Tensor real(Tensor x) {
  return is_complex(x.dtype()) ? primitive::real(std::move(x)) : std::move(x);
}

Tensor imag(Tensor x) {
  if (is_complex(x.dtype())) return primitive::imag(std::move(x));
  return primitive::constant(x.device(), x.dtype(), x.shape(), 0);
}

Tensor conj(Tensor x) {
  if (!is_complex(x.dtype())) return x;
  const auto [re, im] = complex::split(std::move(x));
  return complex::join({re, -im});
}

}  // namespace plait

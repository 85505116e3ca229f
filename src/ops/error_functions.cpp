// The relatives of `erf`.
#include <numbers>
#include <utility>

#include "ops/own_derivative.h"
#include "ops/special_fits.h"
#include "ops/zero_gradients.h"
#include "plait/elementwise.h"
#include "plait/special.h"

namespace plait {
namespace {

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
constexpr double kRootHalf = std::numbers::sqrt2 / 2;

/// erfc(|x| * scale), where `scale` is the root of a power of two, `squared_scale`.
Tensor upper_tail(const Tensor& x, double scale, double squared_scale) {
  // Here the result has become zero, and the fit ends.
  const Tensor size = minimum(abs(x), (x.dtype() == float64 ? 28 : 10.5) / scale);
  const Tensor z = scale == 1 ? size : size * scale;
  const Tensor t = z / (z + 3);
  const Tensor factor = (1 + t * polynomial(fitted::kErfc, t)) / (1 + 2 * z);

  // exp would magnify the rounding of a square, but that of a short number is exact.
  const Tensor head = round(size * 256) * (1.0 / 256);
  const Tensor rest = (head - size) * (head + size) * squared_scale;
  return (factor + factor * expm1(rest)) * exp(head * head * -squared_scale);
}

Tensor erfc_formula(const Tensor& x) {
  const Tensor tail = upper_tail(x, 1, 1);
  return where(x < 0, 2 - tail, tail);
}

Tensor ndtr_formula(const Tensor& x) {
  const Tensor tail = upper_tail(x, kRootHalf, 0.5) * 0.5;
  return where(x > 0, 1 - tail, tail);
}

Tensor erfinv_formula(const Tensor& x) {
  const Tensor w = -log((1 - x) * (1 + x));
  const Tensor root = sqrt(2 + w);
  const Tensor factor = polynomial_where(w < 6, fitted::kErfinv, fitted::kErfinvTail, 1 / root);
  return x * where(isinf(root), root, root * factor);
}

}  // namespace

Tensor erfc(Tensor x) {
  return with_derivative(
      "erfc", std::move(x), erfc_formula, From::input,
      [](const Tensor& g, const Tensor& t) { return chained(g, exp(-t * t) * -kErfSlope); });
}

Tensor ndtr(Tensor x) {
  return with_derivative("ndtr", std::move(x), ndtr_formula, From::input,
                         [](const Tensor& g, const Tensor& t) {
                           return chained(g, exp(t * t * -0.5) * (kErfSlope * kRootHalf / 2));
                         });
}

Tensor erfinv(Tensor x) {
  // The slope magnifies the output's rounding, so it is taken before that to 16 bits.
  const DType dtype = floating(x.dtype());
  if (is_half(dtype)) return astype(erfinv(astype(std::move(x), float32)), dtype);
  return with_derivative(
      "erfinv", std::move(x), erfinv_formula, From::output,
      [](const Tensor& g, const Tensor& y) { return chained(g, exp(y * y) * (1 / kErfSlope)); });
}

}  // namespace plait

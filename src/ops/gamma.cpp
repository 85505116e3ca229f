// The logarithm of the gamma function, and its derivatives.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "ops/own_derivative.h"
#include "ops/special_fits.h"
#include "ops/zero_gradients.h"
#include "plait/elementwise.h"
#include "plait/special.h"

namespace plait {
namespace {

using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Where the fits of the tails begin.
constexpr double kTail = 8;

/// (log(2 pi) - 1) / 2
constexpr double kStirlingConstant = 0.41893853320467274178;

/// B(2), B(4) and so on.
constexpr std::array kBernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

/// cot(pi x). The argument is reduced exactly, to where tan has no pole.
Tensor cot_pi(const Tensor& x) {
  const Tensor rest = x - round(x);
  const Tensor size = abs(rest);
  const Tensor tangent = tan(pi * minimum(size, 0.5 - size));
  return copysign(where(size < 0.25, 1 / tangent, tangent), rest);
}

Tensor gammaln_formula(const Tensor& x) {
  // Near zero it follows from gammaln(x + 1), and further down from gammaln(-x).
  const Tensor size = abs(x);
  const Tensor is_small = size < 0.5;
  const Tensor is_reflected = x <= -0.5;
  const Tensor a = where(is_small, x + 1, size);
  const Tensor logarithm = log(a);

  // The roots at one and two are factors, so that no digits cancel beside them.
  const Tensor roots = where(is_small, x * (x - 1), (a - 1) * (a - 2));
  const Tensor middle = roots * polynomial(fitted::kGammaln, logarithm) / (a + 2);
  const Tensor tail = (a - 0.5) * (logarithm - 1) +
                      (kStirlingConstant + polynomial(fitted::kGammalnTail, 1 / (a * a)) / a);
  const Tensor of_a = where(a < kTail, middle, tail);

  const Tensor sine = sin(pi * abs(x - round(x)));
  const Tensor divisor = where(is_small, size, size * sine * std::numbers::inv_pi);
  const Tensor rest = where(x < 0.5, -log(divisor), 0);
  // At a pole far below zero the other term overflows too.
  const Tensor is_infinite = isinf(x) | (rest == kInfinity);
  return where(is_infinite, kInfinity, where(is_reflected, -of_a, of_a) + rest);
}

Tensor digamma_formula(const Tensor& x) {
  const Tensor is_reflected = x < 0;
  const Tensor a = where(is_reflected, 1 - x, x);
  const Tensor is_middle = a < kTail;
  const Tensor logarithm = log(where(is_middle, a + 1, a));

  const Tensor from_root =
      a - fitted::kDigammaRoot - fitted::kDigammaRootRest[0] - fitted::kDigammaRootRest[1];
  const Tensor middle = from_root * polynomial(fitted::kDigamma, logarithm) / a;
  const Tensor inverse = 1 / a;
  const Tensor series = 0.5 + inverse * polynomial(fitted::kDigammaTail, inverse * inverse);
  const Tensor of_a = where(is_middle, middle, logarithm - inverse * series);
  return where(is_reflected, where(x == round(x), kNan, of_a - pi * cot_pi(x)), of_a);
}

/// The sum of (a + k)^-s over all k from zero, for a >= 0: some terms, and the rest by the formula
/// of Euler and Maclaurin.
Tensor hurwitz_zeta(int s, const Tensor& a) {
  const bool is_wide = a.dtype() == float64;
  const int terms = is_wide ? 11 : 5;
  std::vector<double> corrections;
  double factor = s / 2.0;
  for (int j = 1; j <= (is_wide ? 8 : 5); ++j) {
    corrections.push_back(kBernoulli[j - 1] * factor);
    factor *= (s + 2.0 * j - 1) * (s + 2.0 * j) / ((2.0 * j + 1) * (2.0 * j + 2));
  }
  const Tensor inverse = 1 / (a + terms);
  const Tensor series = 0.5 + inverse * polynomial(corrections, inverse * inverse);
  Tensor total = (s == 2 ? inverse : pow(inverse, s - 1)) * (1.0 / (s - 1) + inverse * series);
  for (int k = terms - 1; k >= 0; --k) total = std::move(total) + pow(1 / (a + k), s);
  return total;
}

/// The derivative of that order of -pi cot(pi x), which is a polynomial in the cotangent.
Tensor reflection_term(int order, const Tensor& x) {
  std::vector<double> coefficients{0, -pi};
  for (int done = 0; done < order; ++done) {
    // The derivative of c^k is -pi k (c^(k - 1) + c^(k + 1)).
    std::vector<double> next(coefficients.size() + 1);
    for (int k = 1; k < std::ssize(coefficients); ++k) {
      next[k - 1] -= pi * k * coefficients[k];
      next[k + 1] -= pi * k * coefficients[k];
    }
    coefficients = std::move(next);
  }
  return polynomial(coefficients, cot_pi(x));
}

/// The derivative of `digamma` of that order, from one on.
Tensor polygamma(int order, Tensor x) {
  const auto formula = [order](const Tensor& t) {
    const double sign = order % 2 == 1 ? 1 : -1;
    const Tensor is_reflected = t < 0;
    const Tensor of_a =
        hurwitz_zeta(order + 1, where(is_reflected, 1 - t, t)) * (sign * std::tgamma(order + 1));
    const Tensor reflected = reflection_term(order, t) - sign * of_a;
    return where(is_reflected, reflected, of_a);
  };
  return with_derivative(
      "digamma", std::move(x), formula, From::input,
      [order](const Tensor& g, const Tensor& t) { return chained(g, polygamma(order + 1, t)); });
}

}  // namespace

Tensor gammaln(Tensor x) {
  return with_derivative("gammaln", std::move(x), gammaln_formula, From::input,
                         [](const Tensor& g, const Tensor& t) { return chained(g, digamma(t)); });
}

Tensor digamma(Tensor x) {
  return with_derivative(
      "digamma", std::move(x), digamma_formula, From::input,
      [](const Tensor& g, const Tensor& t) { return chained(g, polygamma(1, t)); });
}

}  // namespace plait

// The modified Bessel functions of the first kind: order zero, and order one for its derivative.
#include <cmath>
#include <utility>
#include <vector>

#include "ops/own_derivative.h"
#include "ops/special_fits.h"
#include "ops/zero_gradients.h"
#include "plait/elementwise.h"
#include "plait/special.h"

namespace plait {
namespace {

/// Where the fits of the tails begin.
constexpr double kTail = 8;

/// Past this the functions overflow in every dtype.
constexpr double kLimit = 715;

/// I(x) / x^order by its power series, whose terms are all positive, for |x| up to `kTail`.
Tensor series(int order, const Tensor& x) {
  std::vector<double> coefficients{order == 0 ? 1 : 0.5};
  for (int k = 1; k < (x.dtype() == float64 ? 22 : 15); ++k)
    coefficients.push_back(coefficients.back() / (4 * k * (k + order)));
  return polynomial(coefficients, x * x);
}

/// I(|x|), from `kTail` on.
Tensor tail(const Fit& fit, const Tensor& x) {
  // exp alone would overflow a little sooner than the result. The subtraction is exact.
  const Tensor size = minimum(abs(x), kLimit);
  return exp(size - kTail) * (polynomial(fit, 1 / size) * std::exp(kTail) / sqrt(size));
}

Tensor i1(Tensor x);

/// i0(x) - i1(x) / x. The series gives the quotient, and its derivatives, at zero too.
Tensor slope_of_i1(const Tensor& x) {
  const Tensor is_small = abs(x) < 2;
  const Tensor whole = i0(x);
  const Tensor quotient = where(is_small, series(1, x), i1(x) / x);
  return where(isinf(whole), whole, whole - quotient);
}

Tensor i1(Tensor x) {
  const auto formula = [](const Tensor& t) {
    return where(abs(t) < kTail, t * series(1, t), copysign(tail(fitted::kI1Tail, t), t));
  };
  return with_derivative(
      "i0", std::move(x), formula, From::input,
      [](const Tensor& g, const Tensor& t) { return chained(g, slope_of_i1(t)); });
}

}  // namespace

Tensor i0(Tensor x) {
  const auto formula = [](const Tensor& t) {
    return where(abs(t) < kTail, series(0, t), tail(fitted::kI0Tail, t));
  };
  return with_derivative("i0", std::move(x), formula, From::input,
                         [](const Tensor& g, const Tensor& t) { return chained(g, i1(t)); });
}

}  // namespace plait

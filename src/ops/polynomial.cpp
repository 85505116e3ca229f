#include "ops/polynomial.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "plait/elementwise.h"
#include "tensor/primitives.h"

namespace plait {
namespace {

const Fit::Powers& powers_for(const Fit& fit, const Tensor& x) {
  return x.dtype() == float64 ? fit.for_float64 : fit.for_float32;
}

Tensor number_like(const Tensor& x, double value) {
  return primitive::constant(x.device(), x.dtype(), {}, value);
}

}  // namespace

Tensor polynomial(std::span<const double> coefficients, const Tensor& x) {
  Tensor total = number_like(x, coefficients.back());
  for (const double coefficient : coefficients | std::views::reverse | std::views::drop(1))
    total = std::move(total) * x + coefficient;
  return total;
}

Tensor polynomial(const Fit& fit, const Tensor& x) {
  const auto& [centre, coefficients] = powers_for(fit, x);
  return polynomial(coefficients, x - centre);
}

Tensor polynomial_where(const Tensor& condition, const Fit& yes, const Fit& no, const Tensor& x) {
  const Fit::Powers& a = powers_for(yes, x);
  const Fit::Powers& b = powers_for(no, x);
  const auto coefficient = [&](std::size_t power) {
    const auto of = [&](std::span<const double> all) {
      return power < all.size() ? all[power] : 0;
    };
    return where(condition, number_like(x, of(a.coefficients)), of(b.coefficients));
  };
  const Tensor distance = x - where(condition, number_like(x, a.centre), b.centre);
  std::size_t power = std::max(a.coefficients.size(), b.coefficients.size()) - 1;
  Tensor total = coefficient(power);
  while (power-- > 0) total = std::move(total) * distance + coefficient(power);
  return total;
}

}  // namespace plait

// The functions of probabilities that likelihoods and entropies are made of.
#include <utility>

#include "base/shapes.h"
#include "ops/own_derivative.h"
#include "ops/zero_gradients.h"
#include "plait/activation.h"
#include "plait/elementwise.h"
#include "plait/special.h"

namespace plait {

Tensor expit(Tensor x) {
  if (is_complex(x.dtype())) fail_dtype("expit", x.dtype());
  return sigmoid(std::move(x));
}

Tensor logit(Tensor p) {
  // Near a half the odds are near one, and their logarithm would have few digits.
  const auto formula = [](const Tensor& t) {
    const Tensor rest = 1 - t;
    return where(t < 0.25, log(t / rest), log1p((2 * t - 1) / rest));
  };
  return with_derivative(
      "logit", std::move(p), formula, From::input,
      [](const Tensor& g, const Tensor& t) { return chained(g, 1 / (t * (1 - t))); });
}

Tensor xlogy(Operand x, Operand y) {
  const DType dtype = floating(promote(x, y));
  if (is_complex(dtype)) fail_dtype("xlogy", dtype);
  auto [factor, argument] = as_tensors("xlogy", std::move(x), std::move(y), compute_type(dtype));
  broadcast("xlogy", factor.shape(), argument.shape());
  const auto vanishes = [](const Tensor& a, const Tensor& b) { return (a == 0) & !isnan(b); };
  // Through `where`, a factor of zero would have no gradient, though its slope is log(y).
  const auto derivative = [=](const tape::Visit& visit) {
    const Tensor& a = visit.saved[0];
    const Tensor& b = visit.saved[1];
    Tensors gradients(2);
    if (visit.wanted[0]) gradients[0] = chained(visit.gradient(), log(b));
    if (visit.wanted[1])
      gradients[1] = chained(visit.gradient(), zero_where(vanishes(a, b), a / b));
    return gradients;
  };
  tape::Entry entry(factor, argument);
  if (entry) entry.set(derivative, factor, argument);
  const Tensor a = detach(std::move(factor));
  const Tensor b = detach(std::move(argument));
  return astype(entry.finish(where(vanishes(a, b), 0, a * log(b))), dtype);
}

}  // namespace plait

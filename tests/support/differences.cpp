#include "support/differences.h"

#include <cmath>
#include <complex>

namespace plait::test {
namespace {

constexpr double kStep = 1e-6;
constexpr double kTolerance = 2e-7;

/// Drawn on the host, like the rest of the arithmetic here, so that a GPU compiles little more than
/// what is under test.
Tensor direction_like(const Tensor& x, random::Generator& generator) {
  const auto draw = [&] { return generator.uniform(x.shape(), -1, 1, {float64, "cpu"}); };
  return is_complex(x.dtype()) ? draw() + draw() * std::complex(0.0, 1.0) : draw();
}

Tensor inner(const Tensor& a, const Tensor& b) { return sum(real(conj(a.to("cpu")) * b)); }

testing::AssertionResult check(const char* order, const Formula& number, const Tensors& inputs,
                               random::Generator& generator) {
  const Tensors gradients = grad(number)(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i];
    if (gradients[i].shape() != x.shape() || gradients[i].dtype() != x.dtype() ||
        gradients[i].requires_grad()) {
      return testing::AssertionFailure() << "gradient " << i << " is " << repr(gradients[i]);
    }
    const Tensor direction = direction_like(x, generator);
    const auto moved = [&](double step) {
      Tensors near = inputs;
      near[i] = (x.to("cpu") + direction * step).to(x.device());
      return number(near).item();
    };
    const double expected = (moved(kStep) - moved(-kStep)) / (2 * kStep);
    const double found = inner(gradients[i], direction).item();
    if (!(std::abs(found - expected) <= kTolerance * std::max(1.0, std::abs(expected)))) {
      return testing::AssertionFailure() << "the " << order << " derivative along input " << i
                                         << " is " << found << ", not " << expected;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

testing::AssertionResult agrees_with_differences(const Formula& formula, const Tensors& inputs) {
  random::Generator generator(7);
  // The square makes the gradient that flows back depend on the inputs too, so that the second
  // derivative of a linear formula is not simply zero.
  const Tensor weights = direction_like(formula(inputs), generator);
  const Formula number = [&](const Tensors& xs) {
    const Tensor total = inner(formula(xs), weights);
    return total + total * total * 0.1;
  };
  Tensors directions;
  for (const Tensor& x : inputs) directions.push_back(direction_like(x, generator));
  const Formula slope = [&](const Tensors& xs) {
    const Tensors gradients = grad(number)(xs);
    Tensor total = zeros({}, {float64, "cpu"});
    for (std::size_t i = 0; i < xs.size(); ++i) total += inner(gradients[i], directions[i]);
    return total;
  };
  const testing::AssertionResult first = check("first", number, inputs, generator);
  return first ? check("second", slope, inputs, generator) : first;
}

}  // namespace plait::test

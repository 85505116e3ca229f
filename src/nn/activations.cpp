#include "plait/nn/activations.h"

#include <cmath>
#include <utility>

#include "nn/checks.h"

namespace plait::nn {
namespace {

/// Applies `formula` in at least float32, and rounds once.
template <class Formula>
Tensor rounded_once(std::string_view name, Tensor x, const Formula& formula) {
  const DType dtype = floating(x.dtype());
  return astype(formula(widened(name, std::move(x))), dtype);
}

}  // namespace

Tensor hardtanh(Tensor x, double min, double max) {
  if (!(min <= max)) fail<ValueError>("hardtanh: there is no range from {} to {}", min, max);
  return rounded_once("hardtanh", std::move(x), [&](const Tensor& t) {
    return where(t <= min, min, where(t >= max, max, t));
  });
}

Tensor hardsigmoid(Tensor x) {
  return rounded_once("hardsigmoid", std::move(x),
                      [](const Tensor& t) { return relu6(t + 3) / 6; });
}

Tensor logsigmoid(Tensor x) {
  return rounded_once("logsigmoid", std::move(x), [](const Tensor& t) { return -softplus(-t); });
}

Tensor softsign(Tensor x) {
  return rounded_once("softsign", std::move(x), [](const Tensor& t) { return t / (1 + abs(t)); });
}

Tensor celu(Tensor x, double alpha) {
  if (alpha == 0) fail<ValueError>("celu: alpha cannot be zero");
  return rounded_once("celu", std::move(x),
                      [&](const Tensor& t) { return where(t < 0, alpha * expm1(t / alpha), t); });
}

Tensor glu(Tensor x, int axis) {
  if (x.shape()[resolve_axis("glu", axis, x.ndim())] % 2 != 0)
    fail<ShapeError>("glu: axis {} of {} does not make two halves", axis, x.shape());
  return rounded_once("glu", std::move(x), [&](const Tensor& t) {
    const Tensors halves = split(t, 2, axis);
    return halves[0] * sigmoid(halves[1]);
  });
}

Tensor Softplus::forward(Tensor x) const {
  if (beta == 0) fail<ValueError>("Softplus: beta cannot be zero");
  return rounded_once("Softplus", std::move(x), [&](const Tensor& t) {
    const Tensor sharp = t * beta;
    return where(sharp > threshold, t, softplus(sharp) / beta);
  });
}

Tensor detail::channel_prelu(Tensor x, Tensor weight) {
  if (weight.size() == 1) return prelu(std::move(x), reshape(std::move(weight), {}));
  if (x.ndim() < 2 || weight.shape() != Shape{x.shape(1)})
    fail<ShapeError>("PReLU: slopes of shape {} do not fit the channels of {}", weight.shape(),
                     x.shape());
  const Shape spread = joined(weight.shape(), Shape::filled(x.ndim() - 2, 1));
  return prelu(std::move(x), reshape(std::move(weight), spread));
}

PReLU::PReLU(std::int64_t count, double slope) {
  if (count < 1) fail<ValueError>("PReLU: there cannot be {} slopes", count);
  weight = Parameter(full({count}, slope));
}

}  // namespace plait::nn

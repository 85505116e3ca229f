#include "plait/activation.h"

#include <numbers>
#include <utility>

#include "base/dtypes.h"
#include "base/shapes.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

/// Applies `formula` in at least float32, and rounds once.
template <class Formula>
Tensor activate(std::string_view name, Tensor x, const Formula& formula) {
  const DType dtype = floating(x.dtype());
  if (is_complex(dtype)) fail_dtype(name, dtype);
  return astype(formula(astype(std::move(x), compute_type(dtype))), dtype);
}

/// x * gate, where a gate of zero wins over minus infinity.
Tensor gated(const Tensor& x, const Tensor& gate) { return where(gate == 0, -0.0, x * gate); }

/// The shift keeps exp finite, and cancels out of a softmax.
Tensor shifted(std::string_view name, const Tensor& x, const Axes& axes) {
  resolve_axes(name, axes, x.ndim());
  return x.size() == 0 ? x : x - max(x, axes, keepdims);
}

}  // namespace

Tensor relu(Tensor x) {
  if (is_complex(x.dtype())) fail_dtype("relu", x.dtype());
  return maximum(std::move(x), 0);
}

Tensor relu6(Tensor x) {
  if (is_complex(x.dtype())) fail_dtype("relu6", x.dtype());
  return clip(std::move(x), 0, 6);
}

Tensor leaky_relu(Tensor x, double negative_slope) {
  return activate("leaky_relu", std::move(x),
                  [&](const Tensor& t) { return where(t < 0, t * negative_slope, t); });
}

Tensor prelu(Tensor x, Tensor weight) {
  const DType dtype = floating(result_type(x.dtype(), weight.dtype()));
  if (is_complex(dtype)) fail_dtype("prelu", dtype);
  broadcast("prelu", x.shape(), weight.shape());
  const auto [t, slope] = as_tensors("prelu", std::move(x), std::move(weight), dtype);
  return where(t < 0, t * slope, t);
}

Tensor elu(Tensor x, double alpha) {
  return activate("elu", std::move(x),
                  [&](const Tensor& t) { return where(t < 0, alpha * expm1(t), t); });
}

Tensor selu(Tensor x) {
  return activate("selu", std::move(x),
                  [](const Tensor& t) { return 1.0507009873554805 * elu(t, 1.6732632423543772); });
}

Tensor gelu(Tensor x, Gelu form) {
  return activate("gelu", std::move(x), [&](const Tensor& t) {
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Tensor odd = form == Gelu::exact ? erf(t * (std::numbers::sqrt2 / 2))
                                           : tanh(t * (kSlope + t * t * (kSlope * 0.044715)));
    return gated(t, odd * 0.5 + 0.5);
  });
}

Tensor sigmoid(Tensor x) {
  return activate("sigmoid", std::move(x), [](const Tensor& t) { return 1 / (1 + exp(-t)); });
}

Tensor silu(Tensor x) {
  return activate("silu", std::move(x), [](const Tensor& t) { return gated(t, sigmoid(t)); });
}

Tensor mish(Tensor x) {
  return activate("mish", std::move(x),
                  [](const Tensor& t) { return gated(t, tanh(softplus(t))); });
}

Tensor hard_swish(Tensor x) {
  return activate("hard_swish", std::move(x),
                  [](const Tensor& t) { return gated(t, relu6(t + 3) / 6); });
}

Tensor softplus(Tensor x) {
  return activate("softplus", std::move(x),
                  [](const Tensor& t) { return relu(t) + log1p(exp(-abs(t))); });
}

Tensor softmax(Tensor x, const Axes& axes) {
  return activate("softmax", std::move(x), [&](const Tensor& t) {
    const Tensor e = exp(shifted("softmax", t, axes));
    return e / sum(e, axes, keepdims);
  });
}

Tensor log_softmax(Tensor x, const Axes& axes) {
  return activate("log_softmax", std::move(x), [&](const Tensor& t) {
    const Tensor s = shifted("log_softmax", t, axes);
    return s - log(sum(exp(s), axes, keepdims));
  });
}

}  // namespace plait

#include "plait/activation.h"

#include <numbers>
#include <utility>

#include "base/dtypes.h"
#include "base/shapes.h"
#include "ops/own_derivative.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {
namespace {

using tape::Visit;

constexpr double kGeluSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = kGeluSlope * 0.044715;

/// Past this the normal distribution has no tail in any dtype, and its powers are still finite.
constexpr double kGeluLimit = 40;

/// x * gate, where a gate of zero wins over minus infinity.
Tensor gated(const Tensor& x, const Tensor& gate) { return where(gate == 0, -0.0, x * gate); }

/// The shift keeps exp finite, and cancels out of a softmax.
Tensor shifted(std::string_view name, const Tensor& x, const Axes& axes) {
  resolve_axes(name, axes, x.ndim());
  return x.size() == 0 ? x : x - max(x, axes, keepdims);
}

/// From -1 to 1 as the normal distribution function goes from 0 to 1.
Tensor gelu_step(const Tensor& t, Gelu form) {
  return form == Gelu::exact ? erf(t * (std::numbers::sqrt2 / 2))
                             : tanh(t * (kGeluSlope + t * t * kGeluCubic));
}

/// Clamps without a cast, so that integers stay as they are.
Tensor rectified(std::string_view name, Tensor x, std::optional<int> top) {
  if (is_complex(x.dtype())) fail_dtype(name, x.dtype());
  tape::Entry entry(x);
  if (entry) {
    entry.set([=](const Visit& visit) {
      const Tensor& y = visit.saved[0];
      return Tensors{where(top ? (y <= 0) | (y >= *top) : y <= 0, 0, visit.gradient())};
    });
    entry.save_output();
  }
  Tensor y = maximum(detach(std::move(x)), 0);
  return entry.finish(top ? clip(std::move(y), {}, *top) : std::move(y));
}

}  // namespace

Tensor relu(Tensor x) { return rectified("relu", std::move(x), {}); }
Tensor relu6(Tensor x) { return rectified("relu6", std::move(x), 6); }

Tensor leaky_relu(Tensor x, double negative_slope) {
  return with_derivative(
      "leaky_relu", std::move(x),
      [&](const Tensor& t) { return where(t < 0, t * negative_slope, t); }, From::input,
      [=](const Tensor& g, const Tensor& t) { return where(t > 0, g, g * negative_slope); });
}

Tensor prelu(Tensor x, Tensor weight) {
  const DType dtype = floating(result_type(x.dtype(), weight.dtype()));
  if (is_complex(dtype)) fail_dtype("prelu", dtype);
  broadcast("prelu", x.shape(), weight.shape());
  const auto [t, slope] = as_tensors("prelu", std::move(x), std::move(weight), dtype);
  return where(t < 0, t * slope, t);
}

Tensor elu(Tensor x, double alpha) {
  return with_derivative(
      "elu", std::move(x), [&](const Tensor& t) { return where(t < 0, alpha * expm1(t), t); },
      From::input,
      [=](const Tensor& g, const Tensor& t) {
        return where(t > 0, g, chained(g, alpha * exp(clip(t, {}, 0))));
      });
}

Tensor selu(Tensor x) {
  const DType dtype = floating(x.dtype());
  if (is_complex(dtype)) fail_dtype("selu", dtype);
  const DType wide = compute_type(dtype);
  return astype(1.0507009873554805 * elu(astype(std::move(x), wide), 1.6732632423543772), dtype);
}

Tensor gelu(Tensor x, Gelu form) {
  return with_derivative(
      "gelu", std::move(x),
      [&](const Tensor& t) { return gated(t, gelu_step(t, form) * 0.5 + 0.5); }, From::input,
      [=](const Tensor& g, const Tensor& unbounded) {
        const Tensor t = clip(unbounded, -kGeluLimit, kGeluLimit);
        const Tensor step = gelu_step(t, form);
        const Tensor slope = form == Gelu::exact
                                 ? exp(t * t * -0.5) * kGeluSlope
                                 : (1 - step * step) * (t * t * (3 * kGeluCubic) + kGeluSlope);
        return chained(g, (t * slope + step) * 0.5 + 0.5);
      });
}

Tensor sigmoid(Tensor x) {
  return with_derivative(
      "sigmoid", std::move(x), [](const Tensor& t) { return 1 / (1 + exp(-t)); }, From::output,
      [](const Tensor& g, const Tensor& y) { return chained(g, y * (1 - y)); });
}

Tensor silu(Tensor x) {
  return with_derivative(
      "silu", std::move(x), [](const Tensor& t) { return gated(t, sigmoid(t)); }, From::input,
      [](const Tensor& g, const Tensor& t) {
        const Tensor s = sigmoid(t);
        return chained(g, s + gated(t, s * (1 - s)));
      });
}

Tensor mish(Tensor x) {
  return with_derivative(
      "mish", std::move(x), [](const Tensor& t) { return gated(t, tanh(softplus(t))); },
      From::input,
      [](const Tensor& g, const Tensor& t) {
        const Tensor gate = tanh(softplus(t));
        return chained(g, gate + gated(t, (1 - gate * gate) * sigmoid(t)));
      });
}

Tensor hard_swish(Tensor x) {
  return with_derivative(
      "hard_swish", std::move(x), [](const Tensor& t) { return gated(t, relu6(t + 3) / 6); },
      From::input,
      [](const Tensor& g, const Tensor& t) {
        return where(t <= -3, 0, where(t < 3, g * (t / 3 + 0.5), g));
      });
}

Tensor softplus(Tensor x) {
  return with_derivative(
      "softplus", std::move(x), [](const Tensor& t) { return relu(t) + log1p(exp(-abs(t))); },
      From::input, [](const Tensor& g, const Tensor& t) { return chained(g, sigmoid(t)); });
}

Tensor softmax(Tensor x, const Axes& axes) {
  const DType dtype = floating(x.dtype());
  if (is_complex(dtype)) fail_dtype("softmax", dtype);
  tape::Entry entry(x);
  if (entry) {
    entry.set(tape::Softmax{axes});
    entry.save_output();
  }
  Tensor powers = exp(shifted("softmax", astype(detach(std::move(x)), compute_type(dtype)), axes));
  Tensor total = sum(powers, axes, keepdims);
  return entry.finish(astype(std::move(powers) / std::move(total), dtype));
}

Tensor log_softmax(Tensor x, const Axes& axes) {
  return with_derivative(
      "log_softmax", std::move(x),
      [&](const Tensor& t) {
        const Tensor s = shifted("log_softmax", t, axes);
        return s - log(sum(exp(s), axes, keepdims));
      },
      From::output,
      [=](const Tensor& g, const Tensor& y) {
        return g - chained(sum(g, axes, keepdims), exp(y));
      });
}

}  // namespace plait

#include <algorithm>
#include <utility>

#include "nn/checks.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/region.h"

namespace plait::nn {
namespace {

DType output_type(const Tensor& x) {
  const DType dtype = floating(x.dtype());
  return tape::mode().autocast ? compute_type(dtype) : dtype;
}

Axes trailing_axes(std::string_view name, const Tensor& x, const Shape& shape, const Tensor& weight,
                   const Tensor& bias) {
  const int first = x.ndim() - shape.size();
  if (shape.empty() || first < 0 || sub_shape(x.shape(), first, x.ndim()) != shape)
    fail<ShapeError>("{}: shape {} does not end in {}", name, x.shape(), shape);
  check_member(name, "weight", weight, shape, x);
  check_member(name, "bias", bias, shape, x);
  Shape axes;
  for (int axis = first; axis < x.ndim(); ++axis) axes.push_back(axis);
  return Axes(axes);
}

Tensor affine(Tensor x, Tensor weight, Tensor bias, DType dtype) {
  if (weight.has_value()) x = std::move(x) * std::move(weight);
  if (bias.has_value()) x = std::move(x) + std::move(bias);
  return astype(std::move(x), dtype);
}

struct Moments {
  Tensor mean;
  Tensor variance;
  Tensor gap;  // From the mean.
};

Moments moments_of(Tensor x, const Axes& axes) {
  Tensor centre = mean(x, axes, keepdims);
  Tensor gap = std::move(x) - centre;
  Tensor variance = mean(gap * gap, axes, keepdims);
  return {std::move(centre), std::move(variance), std::move(gap)};
}

/// Takes two passes over the batch, where the derivatives of the parts would take four. It has
/// saved the input, the weight, the mean and the reciprocal of the deviation.
Tensors batch_norm_gradients(const tape::Visit& visit, const Axes& axes, double eps) {
  const Tensor x = plait::widened(visit.saved[0]);
  const Tensor g = astype(visit.gradient(), result_type(x.dtype(), visit.gradient().dtype()));
  Tensor gap = x - visit.saved[2];
  Tensor reciprocal = visit.saved[3];
  if (x.requires_grad() && tape::mode().records) {
    const Moments moments = moments_of(x, axes);
    gap = moments.gap;
    reciprocal = rsqrt(moments.variance + eps);
  }
  const Tensor of_bias = sum(g, axes, keepdims);
  const Tensor of_weight = chained(sum(chained(g, gap), axes, keepdims), reciprocal);
  const std::int64_t count = x.size() / std::max<std::int64_t>(of_bias.size(), 1);
  const Tensor of_scaled =
      g - of_bias / count - chained(chained(of_weight / count, reciprocal), gap);
  return {chained(of_scaled, affine(reciprocal, visit.saved[1], {}, g.dtype())), of_weight,
          of_bias};
}

}  // namespace

Tensor layer_norm(Tensor x, const Sizes& shape, Tensor weight, Tensor bias, double eps) {
  const Axes axes = trailing_axes("layer_norm", x, shape.values, weight, bias);
  check_not_negative("layer_norm", "eps", eps);
  const DType dtype = output_type(x);
  const Moments moments = moments_of(widened("layer_norm", std::move(x)), axes);
  return affine(moments.gap * rsqrt(moments.variance + eps), std::move(weight), std::move(bias),
                dtype);
}

Tensor rms_norm(Tensor x, const Sizes& shape, Tensor weight, std::optional<double> eps) {
  const Axes axes = trailing_axes("rms_norm", x, shape.values, weight, {});
  check_not_negative("rms_norm", "eps", eps.value_or(0));
  const DType dtype = output_type(x);
  const Tensor wide = widened("rms_norm", std::move(x));
  const Tensor power = mean(wide * wide, axes, keepdims) + eps.value_or(finfo(wide.dtype()).eps);
  return affine(wide * rsqrt(power), std::move(weight), {}, dtype);
}

Tensor batch_norm(Tensor x, const Parameter& running_mean, const Parameter& running_var,
                  Tensor weight, Tensor bias, const BatchNormOptions& options) {
  constexpr std::string_view kName = "batch_norm";
  if (x.ndim() < 2) fail<ShapeError>("{}: shape {} has no batch and channels", kName, x.shape());
  const Shape channels{x.shape(1)};
  check_member(kName, "weight", weight, channels, x);
  check_member(kName, "bias", bias, channels, x);
  check_member(kName, "running mean", running_mean.value(), channels, x);
  check_member(kName, "running variance", running_var.value(), channels, x);
  check_fraction(kName, "momentum", options.momentum);
  check_not_negative(kName, "eps", options.eps);
  const bool has_running = running_mean && running_var;
  if (!options.training && !has_running)
    fail<ValueError>("{}: outside training it needs a running mean and variance", kName);

  const DType dtype = output_type(x);
  const Shape spread = joined(channels, Shape::filled(x.ndim() - 2, 1));
  const auto per_channel = [&](Tensor member) {
    return member.has_value() ? reshape(widened(kName, std::move(member)), spread) : Tensor();
  };
  weight = per_channel(std::move(weight));
  bias = per_channel(std::move(bias));
  if (!options.training) {
    Tensor gap = widened(kName, std::move(x)) - per_channel(*running_mean);
    Tensor scale =
        affine(rsqrt(per_channel(*running_var) + options.eps), std::move(weight), {}, gap.dtype());
    return affine(std::move(gap), std::move(scale), std::move(bias), dtype);
  }

  Shape others{0};
  for (int axis = 2; axis < x.ndim(); ++axis) others.push_back(axis);
  const std::int64_t count = x.shape(0) * element_count(sub_shape(x.shape(), 2, x.ndim()));
  if (count < 2)
    fail<ShapeError>("{}: training needs two values a channel, which {} lacks", kName, x.shape());
  tape::Entry entry(x, weight, bias);
  Tensor result;
  {
    const NoGrad unrecorded;
    Moments moments = moments_of(widened(kName, detach(x)), Axes(others));
    Tensor reciprocal = rsqrt(moments.variance + options.eps);
    if (entry) {
      entry.set(
          [others, eps = options.eps](const tape::Visit& visit) {
            return batch_norm_gradients(visit, Axes(others), eps);
          },
          x, weight, moments.mean, reciprocal);
    }
    x = {};
    if (has_running && !tape::Region::is_repeating()) {
      const auto follow = [&](const Parameter& running, const Tensor& batch) {
        running->copy_from(widened(kName, *running) * (1 - options.momentum) +
                           reshape(batch, channels) * options.momentum);
      };
      const auto n = static_cast<double>(count);
      follow(running_mean, moments.mean);
      follow(running_var, moments.variance * (n / (n - 1)));
    }
    Tensor scale = affine(std::move(reciprocal), std::move(weight), {}, moments.gap.dtype());
    result = affine(std::move(moments.gap), std::move(scale), std::move(bias), dtype);
  }
  // Left pending, they would grow longer with each step.
  if (has_running) eval(*running_mean, *running_var);
  return entry.finish(std::move(result));
}

}  // namespace plait::nn

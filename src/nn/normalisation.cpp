#include <utility>

#include "nn/checks.h"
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
  Moments moments;
  if (options.training) {
    Shape axes{0};
    for (int axis = 2; axis < x.ndim(); ++axis) axes.push_back(axis);
    const std::int64_t count = x.shape(0) * element_count(sub_shape(x.shape(), 2, x.ndim()));
    if (count < 2)
      fail<ShapeError>("{}: training needs two values a channel, which {} lacks", kName, x.shape());
    moments = moments_of(widened(kName, std::move(x)), Axes(axes));
    if (has_running && !tape::Region::is_repeating()) {
      const NoGrad unrecorded;
      const auto follow = [&](const Parameter& running, const Tensor& batch) {
        running->copy_from(widened(kName, *running) * (1 - options.momentum) +
                           reshape(batch, channels) * options.momentum);
      };
      const auto n = static_cast<double>(count);
      follow(running_mean, moments.mean);
      follow(running_var, moments.variance * (n / (n - 1)));
    }
  } else {
    moments.variance = per_channel(*running_var);
    moments.gap = widened(kName, std::move(x)) - per_channel(*running_mean);
  }
  Tensor scale = affine(rsqrt(moments.variance + options.eps), per_channel(std::move(weight)), {},
                        moments.gap.dtype());
  Tensor result =
      affine(std::move(moments.gap), std::move(scale), per_channel(std::move(bias)), dtype);
  // Left pending, they would grow longer with each step.
  if (options.training && has_running) eval(*running_mean, *running_var);
  return result;
}

}  // namespace plait::nn

#include <algorithm>
#include <utility>

#include "nn/checks.h"
#include "nn/windows.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/linalg.h"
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

/// A number for each channel of `x`, in a shape that broadcasts against it. It may be absent.
Tensor per_channel(std::string_view name, std::string_view what, Tensor member, const Tensor& x) {
  check_member(name, what, member, {x.shape(1)}, x);
  if (!member.has_value()) return member;
  return reshape(widened(name, std::move(member)),
                 joined({x.shape(1)}, Shape::filled(x.ndim() - 2, 1)));
}

void check_channels(std::string_view name, const Tensor& x) {
  if (x.ndim() < 2) fail<ShapeError>("{}: shape {} has no batch and channels", name, x.shape());
}

/// The running statistics of `batch_norm` and `instance_norm`.
class Running {
 public:
  Running(std::string_view name, const Tensor& x, const Parameter& mean, const Parameter& variance,
          const BatchNormOptions& options)
      : name_(name), mean_(mean), variance_(variance), options_(options) {
    check_channels(name, x);
    check_member(name, "running mean", mean.value(), {x.shape(1)}, x);
    check_member(name, "running variance", variance.value(), {x.shape(1)}, x);
    check_fraction(name, "momentum", options.momentum);
    check_not_negative(name, "eps", options.eps);
    if (!options.training && !exist())
      fail<ValueError>("{}: outside training it needs a running mean and variance", name);
  }

  /// The weight and the bias are `per_channel`.
  Tensor normalised(Tensor x, Tensor weight, Tensor bias) const {
    const DType dtype = output_type(x);
    Tensor centre = per_channel(name_, "running mean", *mean_, x);
    Tensor reciprocal = rsqrt(per_channel(name_, "running variance", *variance_, x) + options_.eps);
    Tensor gap = widened(name_, std::move(x)) - std::move(centre);
    Tensor scale = affine(std::move(reciprocal), std::move(weight), {}, gap.dtype());
    return affine(std::move(gap), std::move(scale), std::move(bias), dtype);
  }

  /// Moves towards the moments of `count` values, averaged over their first axis.
  void follow(const Moments& moments, std::int64_t count) const {
    if (!exist() || tape::Region::is_repeating()) return;
    const NoGrad unrecorded;
    const auto move = [&](const Parameter& running, const Tensor& batch) {
      running->copy_from(widened(name_, *running) * (1 - options_.momentum) +
                         reshape(mean(batch, 0), running->shape()) * options_.momentum);
    };
    const auto n = static_cast<double>(count);
    move(mean_, moments.mean);
    move(variance_, moments.variance * (n / (n - 1)));
  }

  /// Left pending, they would grow longer with each step.
  void settle() const {
    if (exist()) eval(*mean_, *variance_);
  }

 private:
  bool exist() const { return mean_ && variance_; }

  std::string_view name_;
  Parameter mean_;
  Parameter variance_;
  BatchNormOptions options_;
};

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

Tensor group_norm(Tensor x, std::int64_t groups, Tensor weight, Tensor bias, double eps) {
  constexpr std::string_view kName = "group_norm";
  check_channels(kName, x);
  if (groups < 1 || x.shape(1) % groups != 0)
    fail<ValueError>("{}: {} channels do not make {} groups", kName, x.shape(1), groups);
  check_not_negative(kName, "eps", eps);
  const DType dtype = output_type(x);
  const Shape shape = x.shape();
  const auto in_groups = [&](Tensor y, int channels) {
    if (!y.has_value()) return y;
    Shape grouped = y.shape();
    grouped[channels] /= groups;
    grouped.insert(channels, groups);
    return reshape(std::move(y), grouped);
  };
  weight = in_groups(per_channel(kName, "weight", std::move(weight), x), 0);
  bias = in_groups(per_channel(kName, "bias", std::move(bias), x), 0);
  const Moments moments =
      moments_of(widened(kName, in_groups(std::move(x), 1)), last_axes(shape.size() - 1));
  return reshape(affine(moments.gap * rsqrt(moments.variance + eps), std::move(weight),
                        std::move(bias), dtype),
                 shape);
}

Tensor normalize(Tensor x, double p, const Axes& axes, double eps) {
  resolve_axes("normalize", axes, x.ndim());
  check_not_negative("normalize", "eps", eps);
  const DType dtype = output_type(x);
  const Tensor wide = widened("normalize", std::move(x));
  return astype(wide / maximum(linalg::vector_norm(wide, axes, keepdims, p), eps), dtype);
}

Tensor batch_norm(Tensor x, const Parameter& running_mean, const Parameter& running_var,
                  Tensor weight, Tensor bias, const BatchNormOptions& options) {
  constexpr std::string_view kName = "batch_norm";
  const Running running(kName, x, running_mean, running_var, options);
  weight = per_channel(kName, "weight", std::move(weight), x);
  bias = per_channel(kName, "bias", std::move(bias), x);
  if (!options.training)
    return running.normalised(std::move(x), std::move(weight), std::move(bias));

  const DType dtype = output_type(x);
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
    running.follow(moments, count);
    Tensor scale = affine(std::move(reciprocal), std::move(weight), {}, moments.gap.dtype());
    result = affine(std::move(moments.gap), std::move(scale), std::move(bias), dtype);
  }
  running.settle();
  return entry.finish(std::move(result));
}

Tensor instance_norm(Tensor x, const Parameter& running_mean, const Parameter& running_var,
                     Tensor weight, Tensor bias, const BatchNormOptions& options) {
  constexpr std::string_view kName = "instance_norm";
  const Running running(kName, x, running_mean, running_var, options);
  weight = per_channel(kName, "weight", std::move(weight), x);
  bias = per_channel(kName, "bias", std::move(bias), x);
  if (!options.training)
    return running.normalised(std::move(x), std::move(weight), std::move(bias));

  const std::int64_t count = element_count(sub_shape(x.shape(), 2, x.ndim()));
  if (count < 2)
    fail<ShapeError>("{}: it needs two values a channel, which {} lacks", kName, x.shape());
  const DType dtype = output_type(x);
  const Axes space = last_axes(x.ndim() - 2);
  Tensor result;
  {
    const Moments moments = moments_of(widened(kName, std::move(x)), space);
    if (moments.mean.size() > 0) running.follow(moments, count);
    result = affine(moments.gap * rsqrt(moments.variance + options.eps), std::move(weight),
                    std::move(bias), dtype);
  }
  running.settle();
  return result;
}

}  // namespace plait::nn

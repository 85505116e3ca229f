// The functions of plait/activation.h as modules, and a few more that networks use. Dtypes are as
// there.
#pragma once

#include <cstdint>
#include <utility>

#include "plait/activation.h"
#include "plait/elementwise.h"
#include "plait/nn/module.h"

namespace plait::nn {

/// Clips, with no gradient at either bound. Throws ValueError if `min` is above `max`.
Tensor hardtanh(Tensor x, double min = -1, double max = 1);
/// relu6(x + 3) / 6
Tensor hardsigmoid(Tensor x);
/// log(sigmoid(x)), without overflow.
Tensor logsigmoid(Tensor x);
/// x / (1 + abs(x))
Tensor softsign(Tensor x);
/// x, or alpha * (exp(x / alpha) - 1) where it is below zero. Throws ValueError for an alpha of 0.
Tensor celu(Tensor x, double alpha = 1);
/// The first half of an axis, times the sigmoid of the second. Throws ShapeError if it is odd.
Tensor glu(Tensor x, int axis = -1);

template <Tensor (*function)(Tensor)>
struct Activation : Layer {
  Tensor forward(Tensor x) const override { return function(std::move(x)); }
};
using ReLU = Activation<relu>;
using ReLU6 = Activation<relu6>;
using SELU = Activation<selu>;
using SiLU = Activation<silu>;
using Mish = Activation<mish>;
using Sigmoid = Activation<sigmoid>;
using LogSigmoid = Activation<logsigmoid>;
using Tanh = Activation<tanh>;
using Hardsigmoid = Activation<hardsigmoid>;
using Hardswish = Activation<hard_swish>;
using Softsign = Activation<softsign>;

/// Calls a function with one more argument.
template <auto function, class Option>
struct ActivationWith : Layer {
  explicit ActivationWith(Option value) : option(std::move(value)) {}
  Tensor forward(Tensor x) const override { return function(std::move(x), option); }

  Option option;
};
struct LeakyReLU : ActivationWith<leaky_relu, double> {
  explicit LeakyReLU(double negative_slope = 0.01) : ActivationWith(negative_slope) {}
};
struct ELU : ActivationWith<elu, double> {
  explicit ELU(double alpha = 1) : ActivationWith(alpha) {}
};
struct CELU : ActivationWith<celu, double> {
  explicit CELU(double alpha = 1) : ActivationWith(alpha) {}
};
struct GELU : ActivationWith<gelu, Gelu> {
  explicit GELU(Gelu form = Gelu::exact) : ActivationWith(form) {}
};
struct GLU : ActivationWith<glu, int> {
  explicit GLU(int axis = -1) : ActivationWith(axis) {}
};
using Softmax = ActivationWith<softmax, int>;
using LogSoftmax = ActivationWith<log_softmax, int>;

struct Hardtanh : Layer {
  explicit Hardtanh(double low = -1, double high = 1) : min(low), max(high) {}
  Tensor forward(Tensor x) const override { return hardtanh(std::move(x), min, max); }

  double min;
  double max;
};

/// softplus(beta * x) / beta, or `x` where `beta * x` is above the threshold.
struct Softplus : Layer {
  explicit Softplus(double sharpness = 1, double limit = 20) : beta(sharpness), threshold(limit) {}
  Tensor forward(Tensor x) const override;

  double beta;
  double threshold;
};

namespace detail {
/// `prelu` with one slope, or one for each position of the second axis.
Tensor channel_prelu(Tensor x, Tensor weight);
}  // namespace detail

/// A leaky ReLU that learns one slope, or one for each channel.
struct PReLU : Layer {
  explicit PReLU(std::int64_t count = 1, double slope = 0.25);
  void list(Members& members) override { members("weight", weight); }
  Tensor forward(Tensor x) const override { return detail::channel_prelu(std::move(x), *weight); }

  Parameter weight;
};

}  // namespace plait::nn

// Activation functions. Complex tensors throw DTypeError. 16-bit floats are computed in float32 and
// rounded once. Integers give the default float, except in `relu` and `relu6`.
#pragma once

#include <cstdint>

#include "plait/tensor.h"

namespace plait {

/// max(x, 0)
Tensor relu(Tensor x);
/// min(max(x, 0), 6)
Tensor relu6(Tensor x);
/// x, times `negative_slope` where it is below zero.
Tensor leaky_relu(Tensor x, double negative_slope = 0.01);
/// The same with a tensor of slopes, which broadcasts against `x`.
Tensor prelu(Tensor x, Tensor weight);
/// x, or alpha * (exp(x) - 1) where it is below zero.
Tensor elu(Tensor x, double alpha = 1.0);
/// `elu` with the scale and alpha that keep a mean of zero and a variance of one.
Tensor selu(Tensor x);

enum class Gelu : std::uint8_t { exact, tanh };

/// x times the normal distribution function of x, or of its approximation by tanh.
Tensor gelu(Tensor x, Gelu form = Gelu::exact);
/// 1 / (1 + exp(-x))
Tensor sigmoid(Tensor x);
/// x * sigmoid(x)
Tensor silu(Tensor x);
/// x * tanh(softplus(x))
Tensor mish(Tensor x);
/// x * relu6(x + 3) / 6
Tensor hard_swish(Tensor x);
/// log(1 + exp(x)), without overflow.
Tensor softplus(Tensor x);

/// exp(x) / sum(exp(x)) along the axes, and its logarithm, both without overflow.
Tensor softmax(Tensor x, const Axes& axes = -1);
Tensor log_softmax(Tensor x, const Axes& axes = -1);

}  // namespace plait

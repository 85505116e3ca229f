// Losses, computed and given in at least float32. A target must have the shape of the input: were
// it broadcast, (n, 1) against (n,) would train on nonsense in silence.
#pragma once

#include <cstdint>

#include "plait/tensor.h"

namespace plait::nn {

/// `batch_mean` divides the sum by the extent of the first axis.
enum class Reduction : std::uint8_t { mean, sum, none, batch_mean };

Tensor mse_loss(Tensor x, Tensor target, Reduction reduction = Reduction::mean);
Tensor l1_loss(Tensor x, Tensor target, Reduction reduction = Reduction::mean);

/// Half the square of an error up to `delta`, and a straight line from there.
Tensor huber_loss(Tensor x, Tensor target, double delta = 1, Reduction reduction = Reduction::mean);

/// `huber_loss` over its delta, which may be zero here.
Tensor smooth_l1_loss(Tensor x, Tensor target, double beta = 1,
                      Reduction reduction = Reduction::mean);

struct CrossEntropyOptions {
  Tensor weight = {};  ///< Of each class.
  std::int64_t ignore_index = -100;
  double label_smoothing = 0;
  Reduction reduction = Reduction::mean;
};

/// Of logits of shape (classes), or (batch, classes, ...). The target holds a class for each, or
/// probabilities in the logits' shape. A class out of range gives IndexError, as in `take`.
Tensor cross_entropy(Tensor logits, Tensor target, const CrossEntropyOptions& options = {});

struct NllOptions {
  Tensor weight = {};  ///< Of each class.
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};

/// `cross_entropy` of log-probabilities, with a class for each.
Tensor nll_loss(Tensor x, Tensor target, const NllOptions& options = {});

/// Of probabilities, whose logarithms count as at least -100. One outside [0, 1] gives NaN. The
/// weight broadcasts.
Tensor binary_cross_entropy(Tensor x, Tensor target, const Tensor& weight = {},
                            Reduction reduction = Reduction::mean);

struct BinaryCrossEntropyOptions {
  Tensor weight = {};      ///< Of each element. It broadcasts, as does the next.
  Tensor pos_weight = {};  ///< Of the positive term.
  Reduction reduction = Reduction::mean;
};

Tensor binary_cross_entropy_with_logits(Tensor logits, Tensor target,
                                        const BinaryCrossEntropyOptions& options = {});

/// target * (log(target) - x), of log-probabilities `x`. The divergence itself is the `batch_mean`.
Tensor kl_div(Tensor x, Tensor target, Reduction reduction = Reduction::mean,
              bool log_target = false);

}  // namespace plait::nn

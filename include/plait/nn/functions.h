// The layers as functions. A weight, bias or mask that may be absent is then a tensor with no
// value. Shapes that do not fit throw ShapeError, and options that make no sense ValueError.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "plait/manipulation.h"
#include "plait/nn/module.h"
#include "plait/quantized.h"
#include "plait/random.h"

namespace plait::nn {

/// A number for each axis of space, or one for all.
struct Sizes {
  Sizes(std::int64_t all) : values{all} {}
  Sizes(std::initializer_list<std::int64_t> each) : values(each) {}
  explicit Sizes(Shape each) : values(std::move(each)) {}

  Shape values;
};

/// x @ weight.T + bias, with `weight` of shape (out, in).
Tensor linear(Tensor x, Tensor weight, Tensor bias = {});

/// The rows of `weight` at `indices`. The row at `padding_index` gets no gradient. An index out of
/// range, or below zero, gives IndexError, as in `take`.
Tensor embedding(Tensor indices, Tensor weight, std::optional<std::int64_t> padding_index = {});
/// Unpacks only the rows that are picked.
Tensor embedding(Tensor indices, const Quantized& weight);

/// Zeroes each element with probability `p`, and scales the others by 1 / (1 - p).
Tensor dropout(Tensor x, double p = 0.5, bool training = true,
               random::Generator& generator = random::default_generator());

/// The same for whole channels, each of which is the last `rank` axes.
Tensor channel_dropout(Tensor x, int rank, double p = 0.5, bool training = true,
                       random::Generator& generator = random::default_generator());

// Convolution and pooling take (batch, channels, space...), or the same with no batch.

struct ConvOptions {
  Sizes stride = 1;
  Sizes padding = 0;  ///< On both sides.
  Sizes dilation = 1;
  std::int64_t groups = 1;
  bool same = false;  ///< In place of `padding`, whatever keeps the size. The stride must be 1.
  PadMode padding_mode = PadMode::constant;  ///< By default the padding is zeros.
};

/// Cross-correlation, with `weight` of shape (out, in / groups, kernel...).
Tensor conv1d(Tensor x, Tensor weight, Tensor bias = {}, const ConvOptions& options = {});
Tensor conv2d(Tensor x, Tensor weight, Tensor bias = {}, const ConvOptions& options = {});
Tensor conv3d(Tensor x, Tensor weight, Tensor bias = {}, const ConvOptions& options = {});

struct ConvTransposeOptions {
  Sizes stride = 1;
  Sizes padding = 0;         ///< Taken off both sides of the result.
  Sizes output_padding = 0;  ///< Added to its far side. It is below the stride or the dilation.
  Sizes dilation = 1;
  std::int64_t groups = 1;
};

/// The gradient of a convolution with respect to its input, as a layer that makes space larger.
/// `weight` has shape (in, out / groups, kernel...).
Tensor conv_transpose1d(Tensor x, Tensor weight, Tensor bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(Tensor x, Tensor weight, Tensor bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose3d(Tensor x, Tensor weight, Tensor bias = {},
                        const ConvTransposeOptions& options = {});

struct PoolOptions {
  std::optional<Sizes> stride = {};  ///< By default, the kernel's size.
  Sizes padding = 0;                 ///< At most half of the kernel's size.
  bool ceil_mode = false;            ///< Whether a last window may hang over the end.
  bool count_include_pad = true;     ///< Whether an average counts the padding.
  Sizes dilation = 1;                ///< For maxima alone.
};

/// Of equal maxima the first gets the gradient.
Tensor max_pool1d(Tensor x, const Sizes& kernel, const PoolOptions& options = {});
Tensor max_pool2d(Tensor x, const Sizes& kernel, const PoolOptions& options = {});
Tensor max_pool3d(Tensor x, const Sizes& kernel, const PoolOptions& options = {});
Tensor avg_pool1d(Tensor x, const Sizes& kernel, const PoolOptions& options = {});
Tensor avg_pool2d(Tensor x, const Sizes& kernel, const PoolOptions& options = {});
Tensor avg_pool3d(Tensor x, const Sizes& kernel, const PoolOptions& options = {});

/// With whatever windows give a result of `size`.
Tensor adaptive_max_pool1d(Tensor x, const Sizes& size);
Tensor adaptive_max_pool2d(Tensor x, const Sizes& size);
Tensor adaptive_max_pool3d(Tensor x, const Sizes& size);
Tensor adaptive_avg_pool1d(Tensor x, const Sizes& size);
Tensor adaptive_avg_pool2d(Tensor x, const Sizes& size);
Tensor adaptive_avg_pool3d(Tensor x, const Sizes& size);

/// `linear` is bilinear for an image. `aligned` is the same with the corner pixels' centres kept.
enum class Resize : std::uint8_t { nearest, linear, aligned, cubic, cubic_aligned };

/// Resizes the axes after the batch and the channels.
Tensor interpolate(Tensor x, const Sizes& size, Resize mode = Resize::nearest);

/// (..., channels * factor^2, height, width) to (..., channels, height * factor, width * factor).
Tensor pixel_shuffle(Tensor x, std::int64_t factor);
Tensor pixel_unshuffle(Tensor x, std::int64_t factor);

// Normalisation computes in at least float32. It gives the dtype of `x` or, under an Autocast, at
// least float32.

/// Over the last axes, which must have the `shape` that the weight and the bias have.
Tensor layer_norm(Tensor x, const Sizes& shape, Tensor weight = {}, Tensor bias = {},
                  double eps = 1e-5);
/// By default `eps` is the spacing at 1 of the dtype that is computed in.
Tensor rms_norm(Tensor x, const Sizes& shape, Tensor weight = {}, std::optional<double> eps = {});

/// Over space and each group of channels of (batch, channels, space...). The weight and the bias
/// have a number for each channel.
Tensor group_norm(Tensor x, std::int64_t groups, Tensor weight = {}, Tensor bias = {},
                  double eps = 1e-5);

/// Divides by the `p`-norm along the axes, or by `eps` if that is more.
Tensor normalize(Tensor x, double p = 2, const Axes& axes = 1, double eps = 1e-12);

struct BatchNormOptions {
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Over all axes but the second. In training it takes the batch's statistics, and moves the
/// running ones, unless those are absent, towards them.
Tensor batch_norm(Tensor x, const Parameter& running_mean, const Parameter& running_var,
                  Tensor weight = {}, Tensor bias = {}, const BatchNormOptions& options = {});

/// The same over space alone. The running statistics move towards the means over the batch.
Tensor instance_norm(Tensor x, const Parameter& running_mean = {},
                     const Parameter& running_var = {}, Tensor weight = {}, Tensor bias = {},
                     const BatchNormOptions& options = {.training = true});

struct AttentionOptions {
  /// Broadcasts to (..., queries, keys). Bools say where a query may look; floats are added.
  Tensor mask = {};
  /// Whether each query sees no later key. The last query lines up with the last key.
  bool causal = false;
  double dropout = 0;
  std::optional<double> scale = {};  ///< By default, 1 / sqrt(width).
};

/// softmax(query @ key.mT * scale) @ value, for shapes (..., length, width). A query that may look
/// nowhere gives zeros. The heads (axis -3) of the keys and values may be a divisor of the
/// queries'.
Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options = {});

struct Projection {
  Tensor weight;
  Tensor bias = {};
};

/// The projections of the queries, keys and values. Their biases are stacked. So are their weights,
/// unless the three have different widths.
struct InProjection {
  InProjection(Tensor stacked, Tensor biases = {})
      : weights{std::move(stacked)}, bias(std::move(biases)) {}
  InProjection(const Projection& stacked) : InProjection(stacked.weight, stacked.bias) {}
  InProjection(Tensors each, Tensor biases) : weights(std::move(each)), bias(std::move(biases)) {}

  Tensors weights;
  Tensor bias;
};

/// For shapes (..., length, width). The mask broadcasts to (..., heads, queries, keys).
Tensor multi_head_attention(Tensor query, Tensor key, Tensor value, std::int64_t heads,
                            const InProjection& in, const Projection& out,
                            const AttentionOptions& options = {});

/// Masks as PyTorch's layers take them: bools say where a query may *not* look; floats are added.
struct Masks {
  Tensor attention = {};    ///< (queries, keys), or (batch * heads, queries, keys).
  Tensor key_padding = {};  ///< (batch, keys)
  bool is_causal = false;   ///< Hides later keys too. The first query lines up with the first key.
};

struct MultiheadOptions {
  Masks masks = {};
  double dropout = 0;
  bool batch_first = false;
  bool need_weights = false;
};

struct Attended {
  Tensor output;
  Tensor weights;  ///< If they were asked for: (batch, heads, queries, keys), before dropout.
};

/// `multi_head_attention` by PyTorch's conventions, for shapes (length, batch, width), the same
/// with the batch first, or (length, width).
Attended multi_head_attention_forward(Tensor query, Tensor key, Tensor value, std::int64_t heads,
                                      const InProjection& in, const Projection& out,
                                      const MultiheadOptions& options = {});

}  // namespace plait::nn

// Modules for the functions of plait/nn/functions.h. Their parameters start as PyTorch's do, on the
// default device and in the default float.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "plait/nn/functions.h"

namespace plait::nn {

struct Bias {
  bool is_present = true;
};
inline constexpr Bias no_bias{false};

/// A layer with a weight and a bias, either of which may be absent.
struct Affine : Layer {
  void list(Members& members) override {
    members("weight", weight);
    members("bias", bias);
  }

  Parameter weight;
  Parameter bias;
};

struct Linear : Affine {
  Linear(std::int64_t in, std::int64_t out, Bias with = {});
  Tensor forward(Tensor x) const override { return linear(std::move(x), *weight, bias.value()); }
};

template <int rank>
struct Conv : Affine {
  Conv(std::int64_t in, std::int64_t out, const Sizes& kernel, ConvOptions how = {},
       Bias with = {});
  Tensor forward(Tensor x) const override {
    return std::array{conv1d, conv2d, conv3d}[rank - 1](std::move(x), *weight, bias.value(),
                                                        options);
  }

  ConvOptions options;
};
using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

template <int rank>
struct ConvTranspose : Affine {
  ConvTranspose(std::int64_t in, std::int64_t out, const Sizes& kernel,
                ConvTransposeOptions how = {}, Bias with = {});
  Tensor forward(Tensor x) const override {
    return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[rank - 1](
        std::move(x), *weight, bias.value(), options);
  }

  ConvTransposeOptions options;
};
using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

struct Embedding : Affine {
  Embedding(std::int64_t count, std::int64_t width, std::optional<std::int64_t> padding = {});
  Tensor forward(Tensor x) const override {
    return embedding(std::move(x), *weight, padding_index);
  }

  std::optional<std::int64_t> padding_index;
};

struct LayerNorm : Affine {
  explicit LayerNorm(Sizes over, double epsilon = 1e-5, Bias with = {});
  Tensor forward(Tensor x) const override {
    return layer_norm(std::move(x), shape, weight.value(), bias.value(), eps);
  }

  Sizes shape;
  double eps;
};

struct RMSNorm : Affine {
  explicit RMSNorm(Sizes over, std::optional<double> epsilon = {});
  Tensor forward(Tensor x) const override {
    return rms_norm(std::move(x), shape, weight.value(), eps);
  }

  Sizes shape;
  std::optional<double> eps;
};

struct GroupNorm : Affine {
  GroupNorm(std::int64_t group_count, std::int64_t channels, double epsilon = 1e-5,
            bool affine = true);
  Tensor forward(Tensor x) const override {
    return group_norm(std::move(x), groups, weight.value(), bias.value(), eps);
  }

  std::int64_t groups;
  double eps;
};

namespace detail {
/// Adds one, except when a checkpoint runs its function again.
void count_batch(const Parameter& count);
}  // namespace detail

/// A weight, a bias and running statistics for each channel, any of which may be absent.
struct ChannelNorm : Affine {
  explicit ChannelNorm(std::int64_t channels, double epsilon = 1e-5, double pace = 0.1);
  void list(Members& members) override;

  double eps;
  double momentum;
  Parameter running_mean;
  Parameter running_var;
  Parameter num_batches_tracked;
};

/// For any number of axes of space.
struct BatchNorm : ChannelNorm {
  using ChannelNorm::ChannelNorm;
  Tensor forward(Tensor x) const override;
};
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;
using BatchNorm3d = BatchNorm;

struct InstanceNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
};

/// For (batch, channels, space...), or the same with no batch.
template <int rank>
struct InstanceNorm : ChannelNorm {
  explicit InstanceNorm(std::int64_t channels, const InstanceNormOptions& options = {});
  Tensor forward(Tensor x) const override;
};
using InstanceNorm1d = InstanceNorm<1>;
using InstanceNorm2d = InstanceNorm<2>;
using InstanceNorm3d = InstanceNorm<3>;

struct Dropout : Layer {
  explicit Dropout(double probability = 0.5);
  Tensor forward(Tensor x) const override { return dropout(std::move(x), p, is_training()); }

  double p;
};

template <int rank>
struct ChannelDropout : Dropout {
  using Dropout::Dropout;
  Tensor forward(Tensor x) const override {
    return channel_dropout(std::move(x), rank, p, is_training());
  }
};
using Dropout1d = ChannelDropout<1>;
using Dropout2d = ChannelDropout<2>;
using Dropout3d = ChannelDropout<3>;

/// By default, each is that of the queries.
struct KeyWidths {
  std::optional<std::int64_t> key = {};
  std::optional<std::int64_t> value = {};
};

struct MultiheadAttention : Module {
  MultiheadAttention(std::int64_t width, std::int64_t head_count, double probability = 0,
                     Bias with = {}, const KeyWidths& widths = {});
  void list(Members& members) override;

  /// The layer's own dropout takes the place of that in `options`.
  Tensor operator()(Tensor query, Tensor key, Tensor value, AttentionOptions options = {},
                    Where where = Where::current()) const;
  Tensor operator()(Tensor x, AttentionOptions options = {}, Where where = Where::current()) const;
  /// The same by PyTorch's conventions.
  Attended forward(Tensor query, Tensor key, Tensor value, MultiheadOptions options = {},
                   Where where = Where::current()) const;

  std::int64_t heads;
  double p;
  Parameter in_proj_weight;  ///< If the widths differ, it is absent and the next three are not.
  Parameter q_proj_weight;
  Parameter k_proj_weight;
  Parameter v_proj_weight;
  Parameter in_proj_bias;
  Linear out_proj;
};

template <auto pool>
struct Pool : Layer {
  explicit Pool(Sizes size, PoolOptions how = {})
      : kernel(std::move(size)), options(std::move(how)) {}
  Tensor forward(Tensor x) const override { return pool(std::move(x), kernel, options); }

  Sizes kernel;
  PoolOptions options;
};
using MaxPool1d = Pool<max_pool1d>;
using MaxPool2d = Pool<max_pool2d>;
using MaxPool3d = Pool<max_pool3d>;
using AvgPool1d = Pool<avg_pool1d>;
using AvgPool2d = Pool<avg_pool2d>;
using AvgPool3d = Pool<avg_pool3d>;

template <auto pool>
struct AdaptivePool : Layer {
  explicit AdaptivePool(Sizes to) : size(std::move(to)) {}
  Tensor forward(Tensor x) const override { return pool(std::move(x), size); }

  Sizes size;
};
using AdaptiveMaxPool1d = AdaptivePool<adaptive_max_pool1d>;
using AdaptiveMaxPool2d = AdaptivePool<adaptive_max_pool2d>;
using AdaptiveMaxPool3d = AdaptivePool<adaptive_max_pool3d>;
using AdaptiveAvgPool1d = AdaptivePool<adaptive_avg_pool1d>;
using AdaptiveAvgPool2d = AdaptivePool<adaptive_avg_pool2d>;
using AdaptiveAvgPool3d = AdaptivePool<adaptive_avg_pool3d>;

/// Makes space larger by a factor for each axis, or one for all.
struct Upsample : Layer {
  explicit Upsample(double by, Resize how = Resize::nearest) : factors{by}, mode(how) {}
  explicit Upsample(std::vector<double> by, Resize how = Resize::nearest)
      : factors(std::move(by)), mode(how) {}
  Tensor forward(Tensor x) const override;

  std::vector<double> factors;
  Resize mode;
};

template <auto rearrange>
struct PixelLayer : Layer {
  explicit PixelLayer(std::int64_t by) : factor(by) {}
  Tensor forward(Tensor x) const override { return rearrange(std::move(x), factor); }

  std::int64_t factor;
};
using PixelShuffle = PixelLayer<pixel_shuffle>;
using PixelUnshuffle = PixelLayer<pixel_unshuffle>;

struct Identity : Layer {
  Tensor forward(Tensor x) const override { return x; }
};

/// Joins the axes from `first` to `last`.
struct Flatten : Layer {
  explicit Flatten(int from = 1, int to = -1) : first(from), last(to) {}
  Tensor forward(Tensor x) const override;

  int first;
  int last;
};

/// Cuts an axis into several. One of their extents may be -1.
struct Unflatten : Layer {
  Unflatten(int at, Shape into) : axis(at), extents(std::move(into)) {}
  Tensor forward(Tensor x) const override;

  int axis;
  Shape extents;
};

/// Joins all axes after the first.
Tensor flatten(Tensor x);

/// Calls modules, and plain functions such as `relu`, in turn. They are named by their positions.
class Sequential : public Layer {
 public:
  class Entry {
   public:
    template <std::invocable<Tensor> Callable>
    Entry(Callable callable) {
      auto own = std::make_shared<Callable>(std::move(callable));
      if constexpr (std::derived_from<Callable, Module>) module_ = own;
      call_ = [own](Tensor x) { return (*own)(std::move(x)); };
    }

   private:
    friend Sequential;
    std::shared_ptr<Module> module_;
    std::function<Tensor(Tensor)> call_;
  };

  Sequential(std::initializer_list<Entry> layers = {}) : layers_(layers) {}
  void append(Entry layer) { layers_.push_back(std::move(layer)); }

  /// Throws IndexError unless there is a module at the position.
  Module& operator[](std::size_t position) const;

  void list(Members& members) override;
  Tensor forward(Tensor x) const override;

 private:
  std::vector<Entry> layers_;
};

}  // namespace plait::nn

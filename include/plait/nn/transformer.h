// PyTorch's transformer blocks, and rotary positions.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "plait/activation.h"
#include "plait/nn/containers.h"
#include "plait/nn/layers.h"

namespace plait::nn {

struct RotaryOptions {
  /// Added to each position. With a cache, it is the number of keys that are there already.
  std::int64_t offset = 0;
  /// Broadcasts to (..., length). By default 0, 1, 2 and so on.
  Tensor positions = {};
  /// Pair `i` turns by base^(-2 i / dims) for each position. By default 10,000.
  std::optional<double> base = {};
  /// In place of `base`, each pair's angle for one position.
  Tensor frequencies = {};
  /// How many of the first elements are turned. By default all, or two for each frequency.
  std::optional<std::int64_t> dims = {};
  /// Whether pairs are neighbours, rather than an element from each half.
  bool interleaved = false;
};

/// Turns pairs of elements of (..., length, width) by angles that grow with the position, so that
/// a query's product with a key depends on their distance. Angles are computed in float64 if the
/// device has it.
Tensor rotary(Tensor x, const RotaryOptions& options = {});

struct TransformerOptions {
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  std::function<Tensor(Tensor)> activation = relu;
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;  ///< Whether norms come before each branch, or after each sum.
  bool bias = true;
};

/// What the layers of an encoder and of a decoder share.
struct TransformerLayer : Module {
  TransformerLayer(std::int64_t width, std::int64_t heads, TransformerOptions how = {});
  void list(Members& members) override;

  TransformerOptions options;
  MultiheadAttention self_attn;
  Linear linear1;
  Linear linear2;
  LayerNorm norm1;
  LayerNorm norm2;

 protected:
  /// Each adds a branch to `x`. With no `memory`, it attends to itself.
  Tensor attend(Tensor x, const LayerNorm& norm, const MultiheadAttention& layer,
                const Masks& masks, const Tensor& memory = {}) const;
  Tensor feed_forward(Tensor x, const LayerNorm& norm) const;

 private:
  Tensor with_branch(Tensor x, const LayerNorm& norm,
                     const std::function<Tensor(Tensor)>& branch) const;
};

struct TransformerEncoderLayer : TransformerLayer {
  using TransformerLayer::TransformerLayer;
  Tensor operator()(Tensor x, const Masks& masks = {}, Where where = Where::current()) const;
};

struct TransformerDecoderLayer : TransformerLayer {
  TransformerDecoderLayer(std::int64_t width, std::int64_t heads, TransformerOptions how = {});
  void list(Members& members) override;
  Tensor operator()(Tensor x, const Tensor& memory, const Masks& masks = {},
                    const Masks& memory_masks = {}, Where where = Where::current()) const;

  MultiheadAttention multihead_attn;
  LayerNorm norm3;
};

/// Layers, each with initial values of its own, and then perhaps a norm.
template <class Block>
struct TransformerStack : Module {
  TransformerStack(std::int64_t width, std::int64_t heads, std::int64_t count,
                   const TransformerOptions& options = {}, std::optional<LayerNorm> last = {});
  void list(Members& members) override;

  ModuleList<Block> layers;
  std::optional<LayerNorm> norm;
};

struct TransformerEncoder : TransformerStack<TransformerEncoderLayer> {
  using TransformerStack::TransformerStack;
  Tensor operator()(Tensor x, const Masks& masks = {}, Where where = Where::current()) const;
};

struct TransformerDecoder : TransformerStack<TransformerDecoderLayer> {
  using TransformerStack::TransformerStack;
  Tensor operator()(Tensor x, const Tensor& memory, const Masks& masks = {},
                    const Masks& memory_masks = {}, Where where = Where::current()) const;
};

struct TransformerMasks {
  Masks source = {};
  Masks target = {};
  Masks memory = {};
};

struct Transformer : Module {
  explicit Transformer(std::int64_t width = 512, std::int64_t heads = 8,
                       std::int64_t encoder_layers = 6, std::int64_t decoder_layers = 6,
                       const TransformerOptions& options = {});
  void list(Members& members) override;
  Tensor operator()(Tensor source, Tensor target, const TransformerMasks& masks = {},
                    Where where = Where::current()) const;

  TransformerEncoder encoder;
  TransformerDecoder decoder;
};

}  // namespace plait::nn

#include "plait/nn/transformer.h"

#include <utility>

#include "nn/checks.h"
#include "plait/nn/init.h"

namespace plait::nn {
namespace {

LayerNorm norm_for(std::int64_t width, const TransformerOptions& options) {
  return LayerNorm(width, options.layer_norm_eps, {options.bias});
}

}  // namespace

TransformerLayer::TransformerLayer(std::int64_t width, std::int64_t heads, TransformerOptions how)
    : options(std::move(how)),
      self_attn(width, heads, options.dropout, {options.bias}),
      linear1(width, options.dim_feedforward, {options.bias}),
      linear2(options.dim_feedforward, width, {options.bias}),
      norm1(norm_for(width, options)),
      norm2(norm_for(width, options)) {}

void TransformerLayer::list(Members& members) {
  members("self_attn", self_attn);
  members("linear1", linear1);
  members("linear2", linear2);
  members("norm1", norm1);
  members("norm2", norm2);
}

Tensor TransformerLayer::with_branch(Tensor x, const LayerNorm& norm,
                                     const std::function<Tensor(Tensor)>& branch) const {
  Tensor change = dropout(branch(options.norm_first ? norm(x) : x), options.dropout, is_training());
  x = std::move(x) + std::move(change);
  return options.norm_first ? x : norm(std::move(x));
}

Tensor TransformerLayer::attend(Tensor x, const LayerNorm& norm, const MultiheadAttention& layer,
                                const Masks& masks, const Tensor& memory) const {
  return with_branch(std::move(x), norm, [&](const Tensor& query) {
    const Tensor& source = memory.has_value() ? memory : query;
    return layer
        .forward(query, source, source, {.masks = masks, .batch_first = options.batch_first})
        .output;
  });
}

Tensor TransformerLayer::feed_forward(Tensor x, const LayerNorm& norm) const {
  return with_branch(std::move(x), norm, [&](Tensor y) {
    y = options.activation(linear1(std::move(y)));
    return linear2(dropout(std::move(y), options.dropout, is_training()));
  });
}

Tensor TransformerEncoderLayer::operator()(Tensor x, const Masks& masks, Where where) const {
  const auto forward = [&](Tensor y) {
    return feed_forward(attend(std::move(y), norm1, self_attn, masks), norm2);
  };
  return call(std::move(x), forward, where);
}

TransformerDecoderLayer::TransformerDecoderLayer(std::int64_t width, std::int64_t heads,
                                                 TransformerOptions how)
    : TransformerLayer(width, heads, std::move(how)),
      multihead_attn(width, heads, options.dropout, {options.bias}),
      norm3(norm_for(width, options)) {}

void TransformerDecoderLayer::list(Members& members) {
  TransformerLayer::list(members);
  members("multihead_attn", multihead_attn);
  members("norm3", norm3);
}

Tensor TransformerDecoderLayer::operator()(Tensor x, const Tensor& memory, const Masks& masks,
                                           const Masks& memory_masks, Where where) const {
  const auto forward = [&](Tensor y) {
    if (!memory.has_value()) fail<ValueError>("TransformerDecoderLayer: the memory has no value");
    y = attend(std::move(y), norm1, self_attn, masks);
    return feed_forward(attend(std::move(y), norm2, multihead_attn, memory_masks, memory), norm3);
  };
  return call(std::move(x), forward, where);
}

template <class Block>
TransformerStack<Block>::TransformerStack(std::int64_t width, std::int64_t heads,
                                          std::int64_t count, const TransformerOptions& options,
                                          std::optional<LayerNorm> last)
    : norm(std::move(last)) {
  resolve_sizes("Transformer", "number of layers", count, 1, 0);
  while (std::ssize(layers) < count) layers.emplace_back(width, heads, options);
}

template <class Block>
void TransformerStack<Block>::list(Members& members) {
  members("layers", layers);
  if (norm) members("norm", *norm);
}

template struct TransformerStack<TransformerEncoderLayer>;
template struct TransformerStack<TransformerDecoderLayer>;

Tensor TransformerEncoder::operator()(Tensor x, const Masks& masks, Where where) const {
  const auto forward = [&](Tensor y) {
    for (const TransformerEncoderLayer& layer : layers) y = layer(std::move(y), masks);
    return norm ? (*norm)(std::move(y)) : y;
  };
  return call(std::move(x), forward, where);
}

Tensor TransformerDecoder::operator()(Tensor x, const Tensor& memory, const Masks& masks,
                                      const Masks& memory_masks, Where where) const {
  const auto forward = [&](Tensor y) {
    for (const TransformerDecoderLayer& layer : layers)
      y = layer(std::move(y), memory, masks, memory_masks);
    return norm ? (*norm)(std::move(y)) : y;
  };
  return call(std::move(x), forward, where);
}

Transformer::Transformer(std::int64_t width, std::int64_t heads, std::int64_t encoder_layers,
                         std::int64_t decoder_layers, const TransformerOptions& options)
    : encoder(width, heads, encoder_layers, options, norm_for(width, options)),
      decoder(width, heads, decoder_layers, options, norm_for(width, options)) {
  for (Module* half : std::initializer_list<Module*>{&encoder, &decoder}) {
    for (const Parameter& parameter : half->parameters()) {
      if (parameter->ndim() > 1) init::xavier_uniform(parameter);
    }
  }
}

void Transformer::list(Members& members) {
  members("encoder", encoder);
  members("decoder", decoder);
}

Tensor Transformer::operator()(Tensor source, Tensor target, const TransformerMasks& masks,
                               Where where) const {
  const auto forward = [&](Tensor y) {
    return decoder(std::move(target), encoder(std::move(y), masks.source), masks.target,
                   masks.memory);
  };
  return call(std::move(source), forward, where);
}

}  // namespace plait::nn

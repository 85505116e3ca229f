#include "llama_model.h"

#include <utility>

namespace llama {
namespace {

using namespace plait;

Tensor weight_of(const Model& model, const std::string& name) {
  return std::visit([](const auto& weight) -> Tensor { return weight; }, model.weights.at(name));
}

/// One run of tokens on its way through the model.
class Pass {
 public:
  Pass(const Model& model, std::int64_t start, std::int64_t count)
      : model_(model), start_(start), count_(count) {
    const Tensor angles = outer(arange(start, start + count, 1, {float64, "cpu"}),
                                asarray(model.frequencies, {float64, "cpu"}));
    own_ = astype(stack({cos(angles), cos(angles)}, pair_axis_), model.dtype).to(default_device());
    other_ =
        astype(stack({-sin(angles), sin(angles)}, pair_axis_), model.dtype).to(default_device());
    eval(own_, other_);
  }

  Tensor dense(Tensor x, const std::string& name) const {
    const bool has_bias = model_.weights.contains(name + ".bias");
    return nn::linear(std::move(x), weight_of(model_, name + ".weight"),
                      has_bias ? weight_of(model_, name + ".bias") : Tensor());
  }

  Tensor norm(const Tensor& x, const std::string& name) const {
    return nn::rms_norm(x, x.shape(-1), weight_of(model_, name + ".weight"), model_.eps);
  }

  Tensor attend(const Tensor& x, const std::string& name, Tensor& cache) const {
    const auto heads = [&](const char* part) {
      return moveaxis(reshape(dense(x, name + part), {count_, -1, cache.shape(-1)}), 0, 1);
    };
    const Slice now(start_, start_ + count_);
    const Slice so_far(0, start_ + count_);
    Tensor queries = turned(heads("q"));
    Tensor keys = turned(heads("k"));
    Tensor values = heads("v");
    cache.at(0, Slice(), now) = std::move(keys);
    cache.at(1, Slice(), now) = std::move(values);
    Tensor mixed = nn::attention(std::move(queries), cache[{0, Slice(), so_far}],
                                 cache[{1, Slice(), so_far}], {.causal = count_ > 1});
    return dense(reshape(moveaxis(std::move(mixed), 0, 1), {count_, -1}), name + "output");
  }

  Tensor feed_forward(const Tensor& x, const std::string& name) const {
    return dense(silu(dense(x, name + "gate")) * dense(x, name + "up"), name + "down");
  }

 private:
  Tensor turned(Tensor x) const {
    const Shape shape = x.shape();
    const Tensor pairs = reshape(std::move(x), {-1, count_, own_.shape(1), own_.shape(2)});
    return reshape(pairs * own_ + flip(pairs, pair_axis_) * other_, shape);
  }

  const Model& model_;
  std::int64_t start_;
  std::int64_t count_;
  int pair_axis_ = model_.interleaved ? -1 : -2;
  Tensor own_;  // What each of a pair, and its partner, is multiplied by at these positions.
  Tensor other_;
};

}  // namespace

Tensors Model::new_cache(std::int64_t length) const {
  const std::int64_t width = 2 * std::ssize(frequencies);
  const std::int64_t heads = weight_of(*this, "blk.0.attn_k.weight").shape(0) / width;
  Tensors cache;
  while (weights.contains("blk." + std::to_string(cache.size()) + ".attn_k.weight"))
    cache.push_back(zeros({2, heads, length, width}, dtype));
  return cache;
}

Tensor Model::next_scores(const Tensor& tokens, Tensors& cache, std::int64_t start) const {
  const Pass pass(*this, start, tokens.size());
  const auto look_up = [&](const auto& rows) { return nn::embedding(tokens, rows); };
  Tensor x = astype(std::visit(look_up, weights.at("token_embd.weight")), dtype);
  for (std::size_t i = 0; i < cache.size(); ++i) {
    const std::string layer = "blk." + std::to_string(i);
    x = x + pass.attend(pass.norm(x, layer + ".attn_norm"), layer + ".attn_", cache[i]);
    x = x + pass.feed_forward(pass.norm(x, layer + ".ffn_norm"), layer + ".ffn_");
  }
  return pass.dense(pass.norm(x[Slice(-1, {})], "output_norm"),
                    weights.contains("output.weight") ? "output" : "token_embd");
}

}  // namespace llama

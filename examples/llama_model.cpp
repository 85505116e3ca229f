#include "llama_model.h"

#include <optional>
#include <utility>

namespace llama {
namespace {

using namespace plait;

/// The most tokens that go through the model at once, which bounds its memory.
constexpr std::int64_t kBatch = 256;

Tensor weight_of(const Model& model, const std::string& name) {
  return std::visit([](const auto& weight) -> Tensor { return weight; }, model.weights.at(name));
}

/// The rows of both, if they are stored in one way.
std::optional<Weight> stacked(const Weight& top, const Weight& bottom) {
  if (top.index() != bottom.index()) return std::nullopt;
  if (const auto* packed = std::get_if<Quantized>(&top)) {
    if (packed->format() != std::get<Quantized>(bottom).format()) return std::nullopt;
    auto parts = std::get<Quantized>(bottom).parts();
    for (const auto& [name, part] : packed->parts()) parts[name] = concat({part, parts[name]});
    return Quantized(packed->format(), parts, packed->dtype());
  }
  if (std::get<Tensor>(top).dtype() != std::get<Tensor>(bottom).dtype()) return std::nullopt;
  Tensor both = concat({std::get<Tensor>(top), std::get<Tensor>(bottom)});
  eval(both);
  return both;
}

/// Moves the rows of one matrix to the end of another, if it can.
void join(Weights& weights, const std::string& top, const std::string& bottom) {
  if (weights.contains(top + ".bias") || weights.contains(bottom + ".bias")) return;
  if (auto both = stacked(weights.at(top + ".weight"), weights.at(bottom + ".weight"))) {
    weights.at(top + ".weight") = std::move(*both);
    weights.erase(bottom + ".weight");
  }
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

  /// The products side by side. A matrix that is gone has been joined to the one before it.
  Tensor dense(const Tensor& x, std::initializer_list<std::string> names) const {
    Tensors products;
    for (const std::string& name : names) {
      if (!model_.weights.contains(name + ".weight")) continue;
      const bool has_bias = model_.weights.contains(name + ".bias");
      products.push_back(nn::linear(x, weight_of(model_, name + ".weight"),
                                    has_bias ? weight_of(model_, name + ".bias") : Tensor()));
    }
    return concat(std::move(products), -1);
  }

  Tensor norm(const Tensor& x, const std::string& name) const {
    return nn::rms_norm(x, x.shape(-1), weight_of(model_, name + ".weight"), model_.eps);
  }

  Tensor attend(const Tensor& x, const std::string& name, Tensor& cache) const {
    const Tensor heads = moveaxis(
        reshape(dense(x, {name + "q", name + "k", name + "v"}), {count_, -1, cache.shape(-1)}), 0,
        1);
    const std::int64_t shared = model_.key_heads;
    const Slice now(start_, start_ + count_);
    const Slice so_far(0, start_ + count_);
    Tensor queries = astype(turned(heads[Slice(0, -2 * shared)]), cache.dtype());
    cache.at(0, Slice(), now) = turned(heads[Slice(-2 * shared, -shared)]);
    cache.at(1, Slice(), now) = heads[Slice(-shared, {})];
    Tensor mixed = nn::attention(std::move(queries), cache[{0, Slice(), so_far}],
                                 cache[{1, Slice(), so_far}], {.causal = count_ > 1});
    mixed = reshape(moveaxis(std::move(mixed), 0, 1), {count_, -1});
    return dense(astype(std::move(mixed), model_.dtype), {name + "output"});
  }

  Tensor feed_forward(const Tensor& x, const std::string& name) const {
    const Tensors halves = split(dense(x, {name + "gate", name + "up"}), 2, -1);
    return dense(silu(halves[0]) * halves[1], {name + "down"});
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

void Model::prepare() {
  key_heads = weight_of(*this, "blk.0.attn_k.weight").shape(0) / (2 * std::ssize(frequencies));
  for (;; ++layers) {
    const std::string layer = "blk." + std::to_string(layers);
    if (!weights.contains(layer + ".attn_k.weight")) return;
    join(weights, layer + ".attn_k", layer + ".attn_v");
    join(weights, layer + ".attn_q", layer + ".attn_k");
    join(weights, layer + ".ffn_gate", layer + ".ffn_up");
    release_cached_memory(default_device());
  }
}

Tensors Model::new_cache(std::int64_t length) const {
  const DType kept = rounds && dtype == float32 ? float16 : dtype;
  Tensors cache(layers);
  for (Tensor& own : cache) own = zeros({2, key_heads, length, 2 * std::ssize(frequencies)}, kept);
  return cache;
}

Tensor Model::next_scores(Tensor tokens, Tensors& cache, std::int64_t start) const {
  for (; tokens.size() > kBatch; start += kBatch, tokens = tokens[Slice(kBatch, {})])
    next_scores(tokens[Slice(0, kBatch)], cache, start);
  const AllowInt8 rounding(rounds);
  const Pass pass(*this, start, tokens.size());
  const auto look_up = [&](const auto& rows) { return nn::embedding(tokens, rows); };
  Tensor x = astype(std::visit(look_up, weights.at("token_embd.weight")), dtype);
  for (std::size_t i = 0; i < cache.size(); ++i) {
    const std::string layer = "blk." + std::to_string(i);
    x = x + pass.attend(pass.norm(x, layer + ".attn_norm"), layer + ".attn_", cache[i]);
    x = x + pass.feed_forward(pass.norm(x, layer + ".ffn_norm"), layer + ".ffn_");
  }
  return pass.dense(pass.norm(x[Slice(-1, {})], "output_norm"),
                    {weights.contains("output.weight") ? "output" : "token_embd"});
}

}  // namespace llama

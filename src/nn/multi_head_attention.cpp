#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "nn/checks.h"
#include "nn/non_finite.h"
#include "nn/windows.h"
#include "plait/activation.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

constexpr std::string_view kName = "multi_head_attention";
constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// The queries, the keys and the values.
using Inputs = std::array<Tensor, 3>;

/// If positions may be hidden, one that is not finite stays so, but is kept out of the weight's
/// gradient.
Tensor projected(Tensor x, const Projection& by, bool hides) {
  const bool is_trained = tape::mode().records && by.weight.requires_grad();
  if (!hides || !is_trained || !is_real_floating(x.dtype()) || !may_be_non_finite(x))
    return linear(std::move(x), by.weight, by.bias);
  Tensor y = linear(finite_part(x), by.weight, by.bias);
  const DType dtype = y.dtype();
  return std::move(y) + astype(non_finite_sums(x, -1) * 0, dtype);
}

bool is_self_attention(const Inputs& inputs) {
  return std::ranges::all_of(inputs, [&](const Tensor& x) {
    return node_of(x).get() == node_of(inputs[0]).get() &&
           tape::history_of(x) == tape::history_of(inputs[0]);
  });
}

void check_projection(const Inputs& inputs, std::int64_t heads, const InProjection& in) {
  for (const Tensor& x : inputs) {
    if (x.ndim() < 2)
      fail<ShapeError>("{}: shape {} is not (..., length, width)", kName, x.shape());
  }
  const Tensor& query = inputs[0];
  const std::int64_t width = query.shape(-1);
  if (heads < 1 || width % heads != 0)
    fail<ValueError>("{}: a width of {} does not make {} heads", kName, width, heads);
  check_member(kName, "input bias", in.bias, {3 * width}, query);
  if (in.weights.size() == 1) {
    check_member(kName, "input weight", in.weights[0], {3 * width, width}, query);
    return;
  }
  if (in.weights.size() != inputs.size())
    fail<ValueError>("{}: there are {} input weights, not one or three", kName, in.weights.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_member(kName, "input weight", in.weights[i], {width, inputs[i].shape(-1)}, query);
}

/// Each projected, and as (..., heads, length, width / heads). `length` is that axis in the inputs.
Inputs in_heads(Inputs inputs, int length, std::int64_t heads, const InProjection& in, bool hides) {
  const std::int64_t width = inputs[0].shape(-1);
  if (in.weights.size() == 1 && is_self_attention(inputs)) {
    Tensor x = std::exchange(inputs, {})[0];
    std::ranges::move(split(projected(std::move(x), {in.weights[0], in.bias}, hides), 3, -1),
                      inputs.begin());
  } else {
    const Tensors weights = in.weights.size() == 1 ? split(in.weights[0], 3) : in.weights;
    const Tensors biases = in.bias.has_value() ? split(in.bias, 3) : Tensors(3);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = projected(std::move(inputs[i]), {weights[i], biases[i]}, hides);
  }
  for (Tensor& x : inputs) {
    const Shape shape = joined(sub_shape(x.shape(), 0, x.ndim() - 1), {heads, width / heads});
    x = moveaxis(reshape(std::move(x), shape), length - 1, -2);
  }
  return inputs;
}

/// Attends in each head, and joins and projects the results.
Tensor out_of_heads(Inputs parts, int length, const Projection& out,
                    const AttentionOptions& options, bool hides) {
  Tensor mixed =
      moveaxis(attention(std::move(parts[0]), std::move(parts[1]), std::move(parts[2]), options),
               -2, length - 1);
  const Shape shape =
      joined(sub_shape(mixed.shape(), 0, mixed.ndim() - 2), {mixed.shape(-2) * mixed.shape(-1)});
  return projected(reshape(std::move(mixed), shape), out, hides);
}

/// Of two masks that hide, the second of which may be absent.
Tensor both(const Tensor& a, const Tensor& b) {
  if (!b.has_value()) return a;
  if (a.dtype() == bool_) return b.dtype() == bool_ ? a | b : where(a, kHidden, b);
  return b.dtype() == bool_ ? both(b, a) : a + b;
}

/// PyTorch's masks as one that hides, and broadcasts to `scores`: (batch, heads, queries, keys), or
/// the same with no batch. It is absent if they hide nothing.
Tensor joined_mask(const Masks& masks, const Shape& scores, const Tensor& beside) {
  const Shape batch = sub_shape(scores, 0, scores.size() - 3);
  const Shape pairs = sub_shape(scores, scores.size() - 2, scores.size());
  for (const Tensor* each : {&masks.attention, &masks.key_padding}) {
    if (!each->has_value()) continue;
    check_same_device(kName, *node_of(beside), *node_of(*each));
    if (each->dtype() != bool_ && !is_real_floating(each->dtype()))
      fail<DTypeError>("{}: a mask holds bools or real floats, not {}", kName, each->dtype());
  }
  Tensor mask = masks.attention;
  if (mask.has_value() && mask.shape() != pairs) {
    const Shape by_head = joined({element_count(sub_shape(scores, 0, scores.size() - 2))}, pairs);
    if (mask.shape() != by_head) {
      fail<ShapeError>("{}: the attention mask has shape {}, not {} or {}", kName, mask.shape(),
                       pairs, by_head);
    }
    mask = reshape(std::move(mask), scores);
  }
  if (masks.key_padding.has_value()) {
    check_member(kName, "key padding mask", masks.key_padding, joined(batch, {pairs[1]}), beside);
    mask = both(expand_dims(masks.key_padding, {-3, -2}), mask);
  }
  if (masks.is_causal)
    mask = both(positions(beside, pairs[1], 0) > positions(beside, pairs[0], 1), mask);
  return mask;
}

/// As in `attention`, a query that may look nowhere gives zeros.
Tensor weights_of(const Tensor& query, const Tensor& key, const Tensor& mask) {
  const auto width = static_cast<double>(std::max<std::int64_t>(query.shape(-1), 1));
  Tensor scores = widened(kName, matmul(query, matrix_transpose(key))) / std::sqrt(width);
  if (!mask.has_value()) return astype(softmax(std::move(scores)), query.dtype());
  const Tensor is_hidden = mask.dtype() == bool_ ? mask : mask == kHidden;
  const Tensor is_blind = all(is_hidden, -1, keepdims);
  scores = where(is_blind, 0, where(is_hidden, kHidden, both(mask, scores)));
  return astype(where(is_blind, 0, softmax(std::move(scores))), query.dtype());
}

}  // namespace

Tensor multi_head_attention(Tensor query, Tensor key, Tensor value, std::int64_t heads,
                            const InProjection& in, const Projection& out,
                            const AttentionOptions& options) {
  Inputs inputs{std::move(query), std::move(key), std::move(value)};
  check_projection(inputs, heads, in);
  const bool hides = options.causal || options.mask.has_value();
  return out_of_heads(in_heads(std::move(inputs), -2, heads, in, hides), -2, out, options, hides);
}

Attended multi_head_attention_forward(Tensor query, Tensor key, Tensor value, std::int64_t heads,
                                      const InProjection& in, const Projection& out,
                                      const MultiheadOptions& options) {
  const int rank = query.ndim();
  const int length = rank == 3 && !options.batch_first ? -3 : -2;
  const int batch = options.batch_first ? 0 : 1;
  if ((rank != 2 && rank != 3) || key.ndim() != rank ||
      sub_shape(value.shape(), 0, std::max(value.ndim() - 1, 0)) !=
          sub_shape(key.shape(), 0, rank - 1) ||
      (rank == 3 && key.shape(batch) != query.shape(batch))) {
    fail<ShapeError>("{}: queries {}, keys {} and values {} do not fit as ({}, width)", kName,
                     query.shape(), key.shape(), value.shape(),
                     options.batch_first ? "batch, length" : "length, batch");
  }
  Shape scores{heads, query.shape(length), key.shape(length)};
  if (rank == 3) scores.insert(0, query.shape(batch));
  Inputs inputs{std::move(query), std::move(key), std::move(value)};
  check_projection(inputs, heads, in);

  const Tensor mask = joined_mask(options.masks, scores, inputs[0]);
  const bool hides = mask.has_value();
  Inputs parts = in_heads(std::move(inputs), length, heads, in, hides);
  Tensor weights = options.need_weights ? weights_of(parts[0], parts[1], mask) : Tensor();
  const AttentionOptions how{.mask = hides && mask.dtype() == bool_ ? !mask : mask,
                             .dropout = options.dropout};
  return {out_of_heads(std::move(parts), length, out, how, hides), std::move(weights)};
}

}  // namespace plait::nn

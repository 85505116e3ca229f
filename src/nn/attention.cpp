#include <cmath>
#include <limits>
#include <utility>

#include "nn/checks.h"
#include "ops/products.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// What is added to the scores, or nothing.
Tensor offsets_for(const Tensor& query, const Tensor& key, const AttentionOptions& options) {
  const Tensor zero = zeros({}, {compute_type(query.dtype()), query.device()});
  Tensor offsets = options.mask;
  if (offsets.has_value())
    offsets =
        offsets.dtype() == bool_ ? where(offsets, zero, kNever) : astype(offsets, zero.dtype());
  const std::int64_t queries = query.shape(-2);
  const std::int64_t keys = key.shape(-2);
  if (!options.causal || queries == 1) return offsets;
  return where(primitive::iota(query.device(), {keys}) <=
                   primitive::iota(query.device(), {queries, 1}) + (keys - queries),
               offsets.has_value() ? offsets : zero, kNever);
}

/// The softmax of the scores, or zeros in a row that has none.
Tensor weights_of(const Tensor& query, const Tensor& key, const Tensor& offsets, double scale) {
  Tensor scores = matmul(query, matrix_transpose(key));
  const DType dtype = scores.dtype();
  scores = astype(std::move(scores), compute_type(dtype)) * scale;
  if (offsets.has_value()) scores = std::move(scores) + offsets;
  if (scores.size() == 0) return scores;
  const Tensor top = max(detach(scores), -1, keepdims);
  const Tensor e = exp(std::move(scores) - where(top == kNever, 0, top));
  const Tensor total = sum(e, -1, keepdims);
  return astype(e * (1 / where(total == 0, 1, total)), dtype);
}

void check_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                     const AttentionOptions& options) {
  constexpr std::string_view kName = "attention";
  const auto lead = [](const Tensor& x) { return sub_shape(x.shape(), 0, x.ndim() - 2); };
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < 2 || query.shape(-1) != key.shape(-1) ||
      key.shape(-2) != value.shape(-2) || !can_broadcast(lead(query), lead(key)) ||
      !can_broadcast(broadcast_shapes(lead(query), lead(key)), lead(value))) {
    fail<ShapeError>("{}: queries {}, keys {} and values {} do not fit as (..., length, width)",
                     kName, query.shape(), key.shape(), value.shape());
  }
  for (const Tensor* x : {&query, &key, &value}) {
    if (!is_real_floating(x->dtype())) fail_dtype(kName, x->dtype());
    check_same_device(kName, *node_of(query), *node_of(*x));
  }
  check_fraction(kName, "dropout", options.dropout);
  const Tensor& mask = options.mask;
  if (!mask.has_value()) return;
  check_same_device(kName, *node_of(query), *node_of(mask));
  if (mask.dtype() != bool_ && !is_real_floating(mask.dtype()))
    fail<DTypeError>("{}: a mask holds bools or real floats, not {}", kName, mask.dtype());
  const Shape scores =
      joined(broadcast_shapes(lead(query), lead(key)), {query.shape(-2), key.shape(-2)});
  if (!broadcasts_to(mask.shape(), scores))
    fail<ShapeError>("{}: a mask of shape {} does not fit scores of {}", kName, mask.shape(),
                     scores);
}

/// The weights, which grow with the square of the length, are computed again rather than saved.
Tensors attention_gradients(const tape::Visit& visit, double scale) {
  const Tensor& query = visit.saved[0];
  const Tensor& key = visit.saved[1];
  const Tensor& value = visit.saved[2];
  const Tensor& g = visit.gradient();
  const DType wide = compute_type(g.dtype());
  Tensor weights = weights_of(query, key, visit.saved[3], scale);
  Tensors gradients(4);
  if (visit.wanted[2]) gradients[2] = matmul(matrix_transpose(weights), g);
  Tensor of_scores = astype(matmul(g, matrix_transpose(value)), wide);
  weights = astype(std::move(weights), wide);
  of_scores = weights * (of_scores - sum(of_scores * weights, -1, keepdims));
  weights = {};
  if (visit.wanted[3]) gradients[3] = of_scores;
  of_scores = astype(std::move(of_scores) * scale, g.dtype());
  if (visit.wanted[0]) gradients[0] = matmul(of_scores, key);
  if (visit.wanted[1]) gradients[1] = matmul(matrix_transpose(of_scores), query);
  return gradients;
}

}  // namespace

Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options) {
  check_attention(query, key, value, options);
  const DType dtype =
      product_type(result_type(result_type(query.dtype(), key.dtype()), value.dtype()));
  for (Tensor* x : {&query, &key, &value}) *x = astype(std::move(*x), dtype);
  const double scale = options.scale.value_or(
      1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(query.shape(-1), 1))));
  const Tensor offsets = offsets_for(query, key, options);
  if (options.dropout > 0)
    return matmul(dropout(weights_of(query, key, offsets, scale), options.dropout), value);

  tape::Entry entry(query, key, value, offsets);
  if (entry) {
    entry.set([scale](const tape::Visit& visit) { return attention_gradients(visit, scale); },
              query, key, value, offsets);
  }
  Tensor result;
  {
    const NoGrad unrecorded;
    result = matmul(weights_of(query, key, offsets, scale), value);
  }
  return entry.finish(std::move(result));
}

Tensor multi_head_attention(Tensor query, Tensor key, Tensor value, std::int64_t heads,
                            const Projection& in, const Projection& out,
                            const AttentionOptions& options) {
  constexpr std::string_view kName = "multi_head_attention";
  for (const Tensor* x : {&query, &key, &value}) {
    if (x->ndim() < 2)
      fail<ShapeError>("{}: shape {} is not (..., length, width)", kName, x->shape());
  }
  const std::int64_t width = query.shape(-1);
  if (heads < 1 || width % heads != 0)
    fail<ValueError>("{}: a width of {} does not make {} heads", kName, width, heads);
  check_member(kName, "input weight", in.weight, {3 * width, width}, query);
  check_member(kName, "input bias", in.bias, {3 * width}, query);

  Tensors parts;
  const auto is_query = [&](const Tensor& x) {
    return node_of(x).get() == node_of(query).get() &&
           tape::history_of(x) == tape::history_of(query);
  };
  if (is_query(key) && is_query(value)) {
    parts = split(linear(std::move(query), in.weight, in.bias), 3, -1);
  } else {
    const Tensors weights = split(in.weight, 3);
    const Tensors biases = in.bias.has_value() ? split(in.bias, 3) : Tensors(3);
    for (Tensor* x : {&query, &key, &value})
      parts.push_back(linear(std::move(*x), weights[parts.size()], biases[parts.size()]));
  }
  for (Tensor& x : parts) {
    const Shape shape = joined(sub_shape(x.shape(), 0, x.ndim() - 1), {heads, width / heads});
    x = moveaxis(reshape(std::move(x), shape), -2, -3);
  }
  Tensor mixed = moveaxis(
      attention(std::move(parts[0]), std::move(parts[1]), std::move(parts[2]), options), -3, -2);
  const Shape shape = joined(sub_shape(mixed.shape(), 0, mixed.ndim() - 2), {width});
  return linear(reshape(std::move(mixed), shape), out.weight, out.bias);
}

}  // namespace plait::nn

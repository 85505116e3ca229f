#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "base/arithmetic.h"
#include "nn/checks.h"
#include "ops/products.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// Queries are taken in blocks. Causal ones then skip the keys that none of them sees, which
/// smaller blocks do better, and larger ones with fewer kernels.
constexpr std::int64_t kLeastBlock = 128;
constexpr std::int64_t kCausalBlocks = 8;

/// The most scores that a block has, unless it is of the least size.
constexpr std::int64_t kMaxScores = std::int64_t{1} << 26;

Shape batch_of(const Tensor& x) { return sub_shape(x.shape(), 0, x.ndim() - 2); }

Tensor rows_of(const Tensor& x, std::int64_t first, std::int64_t last) {
  return last - first == x.shape(-2) ? x : x[{ellipsis, Slice(first, last), Slice()}];
}

/// Some queries, and the keys that they may see.
struct Block {
  std::int64_t first;
  std::int64_t last;
  std::int64_t keys;

  Tensor queries_of(const Tensor& x) const { return rows_of(x, first, last); }
  Tensor keys_of(const Tensor& x) const { return rows_of(x, 0, keys); }
};

std::vector<Block> blocks_for(const Tensor& query, const Tensor& key, bool causal) {
  const std::int64_t queries = query.shape(-2);
  const std::int64_t keys = key.shape(-2);
  const std::int64_t row = element_count(broadcast_shapes(batch_of(query), batch_of(key))) * keys;
  const std::int64_t size =
      std::max(kLeastBlock, std::min(ceil_div(queries, causal ? kCausalBlocks : 1),
                                     kMaxScores / std::max<std::int64_t>(row, 1)));
  std::vector<Block> blocks;
  for (std::int64_t first = 0; first < queries || blocks.empty(); first += size) {
    const std::int64_t last = std::min(first + size, queries);
    blocks.push_back(
        {first, last, causal ? std::max<std::int64_t>(keys - queries + last, 0) : keys});
  }
  return blocks;
}

/// What is added to a block's scores, or nothing. The mask has an axis for queries and for keys.
Tensor offsets_for(const Block& block, const Tensor& query, const Tensor& mask, bool causal) {
  const Tensor zero = zeros({}, {compute_type(query.dtype()), query.device()});
  Tensor offsets;
  if (mask.has_value()) {
    offsets = block.queries_of(mask)[{ellipsis, Slice(0, block.keys)}];
    offsets = mask.dtype() == bool_ ? where(offsets, zero, kNever) : astype(offsets, zero.dtype());
  }
  const std::int64_t queries = block.last - block.first;
  if (!causal || queries == 1) return offsets;
  Tensor future = where(primitive::iota(query.device(), {block.keys}) <=
                            primitive::iota(query.device(), {queries, 1}) + (block.keys - queries),
                        zero, kNever);
  // Left pending, it would be worked out again for each head.
  eval(future);
  return offsets.has_value() ? offsets + future : future;
}

/// Joins the blocks' rows. The heads of one position lie together, as what follows usually wants.
Tensor joined_rows(Tensors parts) {
  if (parts.size() == 1) return std::move(parts[0]);
  const int outer = parts[0].ndim() > 2 ? -3 : -2;
  for (Tensor& part : parts) part = moveaxis(std::move(part), -2, outer);
  return moveaxis(concat(std::move(parts), outer), outer, -2);
}

/// The softmax of the scores, or zeros in a row that has none.
Tensor weights_of(const Block& block, const Tensor& query, const Tensor& key, const Tensor& mask,
                  bool causal, double scale) {
  const Tensor offsets = offsets_for(block, query, mask, causal);
  Tensor scores = matmul(block.queries_of(query), matrix_transpose(block.keys_of(key)));
  const DType dtype = scores.dtype();
  scores = astype(std::move(scores), compute_type(dtype)) * scale;
  if (offsets.has_value()) scores = std::move(scores) + offsets;
  if (scores.size() == 0) return astype(std::move(scores), dtype);
  const Tensor top = max(detach(scores), -1, keepdims);
  const Tensor e = exp(std::move(scores) - where(top == kNever, 0, top));
  const Tensor total = sum(e, -1, keepdims);
  return astype(e * (1 / where(total == 0, 1, total)), dtype);
}

void check_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                     const AttentionOptions& options) {
  constexpr std::string_view kName = "attention";
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < 2 || query.shape(-1) != key.shape(-1) ||
      key.shape(-2) != value.shape(-2) || !can_broadcast(batch_of(query), batch_of(key)) ||
      !can_broadcast(broadcast_shapes(batch_of(query), batch_of(key)), batch_of(value))) {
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
      joined(broadcast_shapes(batch_of(query), batch_of(key)), {query.shape(-2), key.shape(-2)});
  if (!broadcasts_to(mask.shape(), scores))
    fail<ShapeError>("{}: a mask of shape {} does not fit scores of {}", kName, mask.shape(),
                     scores);
}

/// The weights, which grow with the square of the length, are computed again rather than saved.
Tensors attention_gradients(const tape::Visit& visit, bool causal, double scale) {
  const Tensor& query = visit.saved[0];
  const Tensor& key = visit.saved[1];
  const Tensor& value = visit.saved[2];
  const DType wide = compute_type(query.dtype());
  Tensors of_queries;
  Tensors gradients(3);
  // The last block sees every key, so it goes first, and the others add to what it gives.
  for (const Block& block : blocks_for(query, key, causal) | std::views::reverse) {
    const Tensor g = block.queries_of(visit.gradient());
    const auto add_to = [&](Tensor& total, const Tensor& left, const Tensor& right) {
      Tensor part = astype(matmul(matrix_transpose(left), right), wide);
      if (!total.has_value()) {
        total = std::move(part);
      } else {
        total.at(ellipsis, Slice(0, block.keys), Slice()) += std::move(part);
      }
    };
    Tensor weights = weights_of(block, query, key, visit.saved[3], causal, scale);
    if (visit.wanted[2]) add_to(gradients[2], weights, g);
    Tensor of_scores = astype(matmul(g, matrix_transpose(block.keys_of(value))), wide);
    weights = astype(std::move(weights), wide);
    of_scores =
        astype((of_scores - sum(of_scores * weights, -1, keepdims)) * weights * scale, g.dtype());
    weights = {};
    if (visit.wanted[0])
      of_queries.insert(of_queries.begin(), matmul(of_scores, block.keys_of(key)));
    if (visit.wanted[1]) add_to(gradients[1], of_scores, block.queries_of(query));
  }
  if (visit.wanted[0]) gradients[0] = joined_rows(std::move(of_queries));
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
  const bool causal = options.causal;
  Tensor mask = options.mask;
  if (mask.has_value())
    mask = broadcast_to(mask, broadcast_shapes(mask.shape(), {query.shape(-2), key.shape(-2)}));
  const auto compute = [&] {
    Tensors parts;
    for (const Block& block : blocks_for(query, key, causal)) {
      Tensor weights = weights_of(block, query, key, mask, causal, scale);
      parts.push_back(matmul(dropout(std::move(weights), options.dropout), block.keys_of(value)));
    }
    return joined_rows(std::move(parts));
  };
  if (options.dropout > 0 || mask.requires_grad()) return compute();

  tape::Entry entry(query, key, value);
  if (entry) {
    entry.set([=](const tape::Visit& visit) { return attention_gradients(visit, causal, scale); },
              query, key, value, mask);
  }
  const NoGrad unrecorded;
  return entry.finish(compute());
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

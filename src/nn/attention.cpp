#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "graph/pairs.h"
#include "graph/sharing.h"
#include "nn/checks.h"
#include "ops/products.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "tensor/mode.h"
#include "tensor/primitives.h"

namespace plait::nn {
namespace {

constexpr std::string_view kAttention = "attention";
constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// With no more queries or keys than this, the dot products are stored for the gradients. Kernels
/// for so few add up their terms in another order, so those computed again would not fit the
/// softmax's statistics.
constexpr std::int64_t kMaxStoredSide = 8;

Shape batch_of(const Tensor& x) { return sub_shape(x.shape(), 0, x.ndim() - 2); }

/// Whether each head of the keys serves several of the queries', but not all.
bool has_grouped_heads(const Tensor& query, const Tensor& key) {
  return std::min(query.ndim(), key.ndim()) > 2 && key.shape(-3) > 1 &&
         query.shape(-3) > key.shape(-3) && query.shape(-3) % key.shape(-3) == 0;
}

/// With its heads split into `groups` and what is in each, unless it has just those.
Tensor in_groups(Tensor x, std::int64_t groups) {
  if (!x.has_value() || x.ndim() < 3) return x;
  Shape shape = x.shape();
  const int heads = x.ndim() - 3;
  const std::int64_t outer = shape[heads] % groups == 0 ? groups : 1;
  shape[heads] /= outer;
  shape.insert(heads, outer);
  return reshape(std::move(x), shape);
}

void check_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                     const AttentionOptions& options) {
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < 2 || query.shape(-1) != key.shape(-1) ||
      key.shape(-2) != value.shape(-2) || !can_broadcast(batch_of(query), batch_of(key)) ||
      !can_broadcast(broadcast_shapes(batch_of(query), batch_of(key)), batch_of(value))) {
    fail<ShapeError>("{}: queries {}, keys {} and values {} do not fit as (..., length, width)",
                     kAttention, query.shape(), key.shape(), value.shape());
  }
  for (const Tensor* x : {&query, &key, &value}) {
    if (!is_real_floating(x->dtype())) fail_dtype(kAttention, x->dtype());
    check_same_device(kAttention, *node_of(query), *node_of(*x));
  }
  check_fraction(kAttention, "dropout", options.dropout);
  const Tensor& mask = options.mask;
  if (!mask.has_value()) return;
  check_same_device(kAttention, *node_of(query), *node_of(mask));
  if (mask.dtype() != bool_ && !is_real_floating(mask.dtype()))
    fail<DTypeError>("{}: a mask holds bools or real floats, not {}", kAttention, mask.dtype());
  const Shape scores =
      joined(broadcast_shapes(batch_of(query), batch_of(key)), {query.shape(-2), key.shape(-2)});
  if (!broadcasts_to(mask.shape(), scores))
    fail<ShapeError>("{}: a mask of shape {} does not fit scores of {}", kAttention, mask.shape(),
                     scores);
}

Tensor masked(Tensor scores, const AttentionOptions& options) {
  const std::int64_t queries = scores.shape(-2);
  const std::int64_t keys = scores.shape(-1);
  Tensor seen = options.mask;
  // A formula that read shared memory would be computed at once, and with it the scores.
  if (seen.has_value() && graph::is_in_shared_memory(node_of(seen)))
    seen = primitive::copy(std::move(seen));
  if (seen.has_value() && seen.dtype() != bool_) {
    const DType dtype = scores.dtype();
    scores = std::move(scores) + astype(seen, dtype);
    seen = astype(std::move(seen), dtype) != kHidden;
  }
  if (options.causal && queries > 1) {
    Tensor past = primitive::iota(scores.device(), {keys}) <=
                  primitive::iota(scores.device(), {queries, 1}) + (keys - queries);
    seen = seen.has_value() ? std::move(seen) & std::move(past) : std::move(past);
  }
  return seen.has_value() ? where(std::move(seen), std::move(scores), kHidden) : scores;
}

/// The heads of one position lie together, as what follows usually wants.
Tensor mixed(Tensor scores, Tensor factor, Tensor value) {
  const int rank = std::max(scores.ndim(), value.ndim());
  const int queries_at = rank > 3 ? 1 : 0;
  std::vector<graph::ContractionAxis> axes;
  for (int back = rank; back > 2; --back)
    axes.push_back({scores.ndim() - back, value.ndim() - back});
  axes.insert(axes.begin() + queries_at, {scores.ndim() - 2, -1});
  axes.insert(axes.end(), {{-1, value.ndim() - 1}, {scores.ndim() - 1, value.ndim() - 2}});
  // The scores' gradient is a difference from the result, whose rounding would be most of its
  // error. A GPU's time goes in moving memory, so there the result is rounded all the same.
  const bool is_unrounded = scores.requires_grad() && scores.device() == Device("cpu");
  const DType dtype = value.dtype();
  Tensor result = primitive::attend(
      kAttention, std::move(scores), std::move(factor), std::move(value),
      {.axes = axes, .rank = rank, .is_unrounded = is_unrounded, .zero_wins = true});
  return moveaxis(astype(std::move(result), dtype), queries_at, -2);
}

}  // namespace

Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options) {
  if (has_grouped_heads(query, key)) {
    const std::int64_t groups = key.shape(-3);
    AttentionOptions grouped = options;
    grouped.mask = in_groups(options.mask, groups);
    Tensor result =
        attention(in_groups(std::move(query), groups), in_groups(std::move(key), groups),
                  in_groups(std::move(value), groups), grouped);
    Shape shape = result.shape();
    shape[shape.size() - 3] *= groups;
    shape.erase(shape.size() - 4);
    return reshape(std::move(result), shape);
  }
  check_attention(query, key, value, options);
  const DType dtype =
      product_type(result_type(result_type(query.dtype(), key.dtype()), value.dtype()));
  for (Tensor* x : {&query, &key, &value}) *x = astype(std::move(*x), dtype);
  const double width = static_cast<double>(std::max<std::int64_t>(query.shape(-1), 1));
  const bool has_gradients = query.requires_grad() || key.requires_grad() || value.requires_grad();
  Tensor scores = scores_matmul(std::move(query), matrix_transpose(std::move(key)));
  if (has_gradients && tape::mode().records &&
      std::min(scores.shape(-2), scores.shape(-1)) <= kMaxStoredSide)
    graph::unpair(*node_of(scores));
  scores = masked(std::move(scores) * options.scale.value_or(1 / std::sqrt(width)), options);
  if (scores.size() == 0 || value.size() == 0)
    return matmul(astype(std::move(scores), dtype), std::move(value));
  Tensor factor;
  if (options.dropout > 0) {
    const Tensor one = primitive::constant(scores.device(), scores.dtype(), scores.shape(), 1);
    factor = dropout(one, options.dropout);
  }
  return mixed(std::move(scores), std::move(factor), std::move(value));
}

}  // namespace plait::nn

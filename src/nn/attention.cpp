#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "graph/queueing.h"
#include "nn/checks.h"
#include "nn/non_finite.h"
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

struct Settings {
  bool causal;
  double scale;
  double dropout;
};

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

/// Joins the blocks' rows. The heads of one position lie together, as what follows usually wants.
Tensor joined_rows(Tensors parts) {
  if (parts.size() == 1) return std::move(parts[0]);
  const int outer = parts[0].ndim() > 2 ? -3 : -2;
  for (Tensor& part : parts) part = moveaxis(std::move(part), -2, outer);
  return moveaxis(concat(std::move(parts), outer), outer, -2);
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

/// The dtype in which matrices are multiplied. Only a GPU gains by 16 bits.
DType operand_type(const Tensor& x) {
  return node_of(x)->graph->context().properties().is_host ? compute_type(x.dtype()) : x.dtype();
}

/// Which keys each query sees, and with what weights.
class Scores {
 public:
  /// The mask has an axis for queries and for keys, or no value.
  Scores(const Tensor& query, const Tensor& key, Tensor mask, const Settings& settings)
      : query_(astype(query, operand_type(query))),
        key_(astype(key, operand_type(key))),
        mask_(std::move(mask)),
        causal_(settings.causal && query.shape(-2) > 1),
        scale_(settings.scale) {}

  bool hides() const { return causal_ || mask_.has_value(); }

  /// It has no value if nothing is hidden.
  Tensor visible(const Block& block) const {
    Tensor seen;
    if (mask_.has_value()) seen = adds() ? offsets(block) != kNever : mask_of(block);
    if (!causal_) return seen;
    const std::int64_t queries = block.last - block.first;
    Tensor past = primitive::iota(query_.device(), {block.keys}) <=
                  primitive::iota(query_.device(), {queries, 1}) + (block.keys - queries);
    // Left pending, it would be worked out again for each head.
    graph::evaluate_soon(*node_of(past));
    return seen.has_value() ? std::move(seen) & past : past;
  }

  /// The softmax of the scores, or zeros in a row that has none. Neither is rounded to 16 bits: the
  /// error of a score is a factor in its weight.
  Tensor weights(const Block& block, const Tensor& seen) const {
    Tensor scores =
        unrounded_matmul(block.queries_of(query_), matrix_transpose(block.keys_of(key_))) * scale_;
    if (adds()) scores = std::move(scores) + offsets(block);
    if (seen.has_value()) scores = where(seen, std::move(scores), kNever);
    if (scores.size() == 0) return scores;
    const Tensor top = max(detach(scores), -1, keepdims);
    const Tensor e = exp(std::move(scores) - where(top == kNever, 0, top));
    const Tensor total = sum(e, -1, keepdims);
    return e * (1 / where(total == 0, 1, total));
  }

 private:
  bool adds() const { return mask_.has_value() && mask_.dtype() != bool_; }
  Tensor mask_of(const Block& block) const {
    return block.queries_of(mask_)[{ellipsis, Slice(0, block.keys)}];
  }
  Tensor offsets(const Block& block) const {
    return astype(mask_of(block), compute_type(query_.dtype()));
  }

  Tensor query_;
  Tensor key_;
  Tensor mask_;
  bool causal_;
  double scale_;
};

/// `kept` has no value if there is no dropout.
Tensor dropped(Tensor x, const Tensor& kept, double dropout) {
  if (!kept.has_value()) return x;
  return where(kept, std::move(x) * (dropout == 1 ? 0 : 1 / (1 - dropout)), 0);
}

/// What is not finite in the values, set aside so that it reaches only the queries that see it.
class StrayValues {
 public:
  explicit StrayValues(const Tensor& value)
      : keys_(primitive::iota(value.device(), {value.shape(-2), 1})),
        sums_(non_finite_sums(value, -2)),
        first_in_column_(min(where(isfinite(value), value.shape(-2), keys_), -2, keepdims)) {
    keys_ = matrix_transpose(where(all(isfinite(value), -1, keepdims), -1, keys_));
    for (const Tensor* each : {&first_in_column_, &sums_, &keys_})
      graph::evaluate_soon(*node_of(*each));
  }

  /// `rows` is a block's result from the finite part of the values.
  Tensor restored(const Tensor& rows, const Block& block, const Tensor& seen) const {
    if (block.keys == 0) return rows;
    const Tensor last = max(where(seen, keys_[{ellipsis, Slice(0, block.keys)}], -1), -1, keepdims);
    return where(first_in_column_ <= last, rows + sums_, rows);
  }

 private:
  Tensor keys_;  // The position of each key that has such a value, and -1 for the others.
  Tensor sums_;
  Tensor first_in_column_;
};

/// Appends to `kept` the weights of each block that dropout keeps, or a tensor with no value.
Tensor attended(const Tensor& query, const Tensor& key, Tensor value, const Tensor& mask,
                const Settings& settings, Tensors* kept) {
  const Scores scores(query, key, mask, settings);
  const DType narrow = operand_type(value);
  std::optional<StrayValues> strays;
  if (scores.hides() && value.size() > 0 && may_be_non_finite(value)) {
    strays.emplace(value);
    value = finite_part(value);
  }
  value = astype(std::move(value), narrow);
  Tensors parts;
  for (const Block& block : blocks_for(query, key, settings.causal)) {
    const Tensor seen = scores.visible(block);
    Tensor weights = scores.weights(block, seen);
    Tensor keeps;
    if (settings.dropout > 0) {
      keeps = random::default_generator().uniform(weights.shape(), {float32, query.device()}) >=
              settings.dropout;
    }
    weights = astype(dropped(std::move(weights), keeps, settings.dropout), narrow);
    if (kept != nullptr) kept->push_back(keeps);
    keeps = {};
    Tensor rows = matmul(std::move(weights), block.keys_of(value));
    parts.push_back(astype(strays ? strays->restored(rows, block, seen) : rows, query.dtype()));
  }
  return joined_rows(std::move(parts));
}

/// The weights, which grow with the square of the length, are computed again rather than saved. The
/// saved values are the query, key, value and mask, and then what dropout kept in each block.
Tensors attention_gradients(const tape::Visit& visit, const Settings& settings) {
  Tensor query = visit.saved[0];
  Tensor key = visit.saved[1];
  const Scores scores(query, key, visit.saved[3], settings);
  const DType narrow = operand_type(query);
  const Tensor value = astype(visit.saved[2], narrow);
  const bool is_guarded = may_be_non_finite(query) || may_be_non_finite(key);
  // Where one of these has a part in the result, the weights are NaN.
  for (Tensor* x : {&query, &key}) *x = astype(is_guarded ? finite_part(*x) : *x, narrow);
  const bool checks_rows = is_guarded || may_be_non_finite(value);

  const std::vector<Block> blocks = blocks_for(query, key, settings.causal);
  Tensors of_queries(blocks.size());
  Tensors of_masks(blocks.size());
  Tensors gradients(4);
  // The last block sees every key, so it goes first, and the others add to what it gives.
  for (std::size_t i = blocks.size(); i-- > 0;) {
    const Block& block = blocks[i];
    const Tensor& kept = visit.saved[4 + i];
    const Tensor g = block.queries_of(visit.gradient());
    const auto add_to = [&](Tensor& total, const Tensor& left, const Tensor& right) {
      Tensor part = unrounded_matmul(matrix_transpose(left), right);
      if (!total.has_value()) {
        total = std::move(part);
      } else {
        total.at(ellipsis, Slice(0, block.keys), Slice()) += std::move(part);
      }
    };
    // NaN stays only where a query that has a gradient sees a key. Finite numbers are left alone,
    // for the sake of higher derivatives.
    const Tensor seen = scores.visible(block);
    const Tensor is_used = checks_rows ? any(g != 0, -1, keepdims) : Tensor();
    const auto without_unused_nans = [&](Tensor x) {
      if (!checks_rows) return x;
      return where((seen.has_value() ? seen & is_used : is_used) | (x == x), x, 0);
    };
    Tensor weights = without_unused_nans(scores.weights(block, seen));
    if (visit.wanted[2]) {
      add_to(gradients[2], astype(dropped(weights, kept, settings.dropout), narrow),
             astype(g, narrow));
    }
    Tensor of_scores =
        dropped(unrounded_matmul(astype(g, narrow), matrix_transpose(block.keys_of(value))), kept,
                settings.dropout);
    if (seen.has_value()) of_scores = where(seen, std::move(of_scores), 0);
    of_scores = without_unused_nans((of_scores - sum(of_scores * weights, -1, keepdims)) * weights);
    weights = {};
    if (visit.wanted[3]) {
      std::vector<Padding> widths(of_scores.ndim());
      widths.back().after = key.shape(-2) - block.keys;
      of_masks[i] = pad(of_scores, widths);
    }
    of_scores = astype(std::move(of_scores) * settings.scale, narrow);
    if (visit.wanted[0]) of_queries[i] = matmul(of_scores, block.keys_of(key));
    if (visit.wanted[1]) add_to(gradients[1], of_scores, block.queries_of(query));
  }
  if (visit.wanted[0]) gradients[0] = joined_rows(std::move(of_queries));
  if (visit.wanted[3]) gradients[3] = joined_rows(std::move(of_masks));
  return gradients;
}

}  // namespace

Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options) {
  check_attention(query, key, value, options);
  const DType dtype =
      product_type(result_type(result_type(query.dtype(), key.dtype()), value.dtype()));
  for (Tensor* x : {&query, &key, &value}) *x = astype(std::move(*x), dtype);
  const double width = static_cast<double>(std::max<std::int64_t>(query.shape(-1), 1));
  const Settings settings{options.causal, options.scale.value_or(1 / std::sqrt(width)),
                          options.dropout};
  Tensor mask = options.mask;
  if (mask.has_value())
    mask = broadcast_to(mask, broadcast_shapes(mask.shape(), {query.shape(-2), key.shape(-2)}));

  tape::Entry entry(query, key, value, mask);
  const NoGrad unrecorded;
  const Autocast as_written(std::nullopt);
  Tensors kept;
  Tensor result = attended(query, key, value, mask, settings, entry ? &kept : nullptr);
  if (entry) {
    entry.set([=](const tape::Visit& visit) { return attention_gradients(visit, settings); }, query,
              key, value, mask);
    for (const Tensor& x : kept) entry.save(x);
  }
  return entry.finish(std::move(result));
}

}  // namespace plait::nn

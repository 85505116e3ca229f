// Linear maps, embeddings and dropout.
#include "nn/dense.h"

#include <array>
#include <utility>

#include "nn/checks.h"
#include "ops/binning.h"
#include "ops/products.h"
#include "ops/subscript.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "quantized/access.h"
#include "tensor/primitives.h"

namespace plait::nn {
namespace {

/// There is a draw for each element of `shape`, which broadcasts.
Tensor dropped(Tensor x, const Shape& shape, double p, bool training,
               random::Generator& generator) {
  check_fraction("dropout", "probability", p);
  if (!is_floating(x.dtype())) fail_dtype("dropout", x.dtype());
  if (!training || p == 0) return x;
  const DType dtype = x.dtype();
  Tensor is_kept = generator.uniform(shape, {float32, x.device()}) >= p;
  Tensor scaled = astype(std::move(x), compute_type(dtype)) * (p == 1 ? 0 : 1 / (1 - p));
  return astype(where(std::move(is_kept), std::move(scaled), 0), dtype);
}

/// `rows` has those of a weight of this shape, packed or not.
Tensor checked_rows(Tensor indices, const Shape& shape, const Tensor& rows) {
  if (!is_integer(indices.dtype()))
    fail<DTypeError>("embedding: indices are integers, not {}", indices.dtype());
  if (shape.size() != 2)
    fail<ShapeError>("embedding: the weight has shape {}, not (count, width)", shape);
  check_same_device("embedding", *node_of(indices), *node_of(rows));
  const bool used = indices.size() > 0;
  return checked("embedding", rows, 0, std::exchange(indices, {}), used, /*wraps=*/false);
}

}  // namespace

Tensor biased(Tensor product, Tensor bias, int after) {
  if (!bias.has_value()) return product;
  const DType dtype = product_type(result_type(product.dtype(), bias.dtype()));
  const Shape shape = joined(bias.shape(), Shape::filled(after, 1));
  return astype(std::move(product) + reshape(std::move(bias), shape), dtype);
}

Tensor linear(Tensor x, Tensor weight, Tensor bias) {
  const int rank = x.ndim();
  if (weight.ndim() != 2 || rank == 0 || x.shape(-1) != weight.shape(1)) {
    fail<ShapeError>("linear: an input of shape {} does not fit a weight of shape {}, (out, in)",
                     x.shape(), weight.shape());
  }
  check_member("linear", "bias", bias, {weight.shape(0)}, x);
  std::array<graph::ContractionAxis, max_rank + 1> axes;
  for (int axis = 0; axis < rank - 1; ++axis) axes[axis] = {axis, -1};
  axes[rank - 1] = {-1, 0};
  axes[rank] = {rank - 1, 1};
  return biased(contracted("linear", std::move(x), std::move(weight),
                           {std::span(axes).first(rank + 1), rank}),
                std::move(bias));
}

Tensor embedding(Tensor indices, const Quantized& weight) {
  const Tensor picks = checked_rows(std::move(indices), weight.shape(), parts_of(weight).front());
  return dequantize(with_parts(weight, [&](const Tensor& part) { return rows_at(part, picks); }));
}

Tensor embedding(Tensor indices, Tensor weight, std::optional<std::int64_t> padding_index) {
  const Tensor picks = checked_rows(std::move(indices), weight.shape(), weight);
  const std::int64_t count = weight.shape(0);
  if (padding_index && (*padding_index < -count || *padding_index >= count))
    fail<IndexError>("embedding: a padding index of {} is not among {} rows", *padding_index,
                     count);
  Tensor rows = rows_at(std::move(weight), picks);
  if (!padding_index || !rows.requires_grad()) return rows;
  return where(expand_dims(picks, -1) == (*padding_index + count) % count, detach(rows), rows);
}

Tensor dropout(Tensor x, double p, bool training, random::Generator& generator) {
  const Shape shape = x.shape();
  return dropped(std::move(x), shape, p, training, generator);
}

Tensor channel_dropout(Tensor x, int rank, double p, bool training, random::Generator& generator) {
  if (rank < 0 || x.ndim() <= rank)
    fail<ShapeError>("dropout: shape {} has no channels before {} axes of space", x.shape(), rank);
  const Shape channels = joined(sub_shape(x.shape(), 0, x.ndim() - rank), Shape::filled(rank, 1));
  return dropped(std::move(x), channels, p, training, generator);
}

}  // namespace plait::nn

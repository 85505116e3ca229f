#include <utility>

#include "nn/checks.h"
#include "nn/non_finite.h"
#include "plait/manipulation.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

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

}  // namespace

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

  const bool hides = options.causal || options.mask.has_value();
  Tensors parts;
  const auto is_query = [&](const Tensor& x) {
    return node_of(x).get() == node_of(query).get() &&
           tape::history_of(x) == tape::history_of(query);
  };
  if (is_query(key) && is_query(value)) {
    parts = split(projected(std::move(query), in, hides), 3, -1);
  } else {
    const Tensors weights = split(in.weight, 3);
    const Tensors biases = in.bias.has_value() ? split(in.bias, 3) : Tensors(3);
    for (Tensor* x : {&query, &key, &value})
      parts.push_back(
          projected(std::move(*x), {weights[parts.size()], biases[parts.size()]}, hides));
  }
  for (Tensor& x : parts) {
    const Shape shape = joined(sub_shape(x.shape(), 0, x.ndim() - 1), {heads, width / heads});
    x = moveaxis(reshape(std::move(x), shape), -2, -3);
  }
  Tensor mixed = moveaxis(
      attention(std::move(parts[0]), std::move(parts[1]), std::move(parts[2]), options), -3, -2);
  const Shape shape = joined(sub_shape(mixed.shape(), 0, mixed.ndim() - 2), {width});
  return projected(reshape(std::move(mixed), shape), out, hides);
}

}  // namespace plait::nn

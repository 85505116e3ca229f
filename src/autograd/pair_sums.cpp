#include "autograd/pair_sums.h"

#include <algorithm>
#include <optional>
#include <variant>

#include "base/dtypes.h"
#include "graph/pairs.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"

namespace plait::autograd {
namespace {

bool is_pairs_of_product(const Tensor& x) {
  const graph::Lock lock(node_of(x));
  const graph::Node& node = *node_of(x);
  return graph::is_pairwise(node) && node.shape().size() >= 2 && is_real_floating(node.dtype) &&
         graph::follows_lazy_product(node);
}

/// Whether that axis of `x` is summed on the way to `shape`.
bool is_summed(const Tensor& x, int axis, const Shape& shape) {
  const int own = axis - x.ndim() + shape.size();
  return x.shape(axis) > 1 && (own < 0 || shape[own] == 1);
}

/// Of the last two axes, the longer that is summed.
std::optional<int> summed_side(const Tensor& pairs, const Shape& shape) {
  std::optional<int> side;
  for (const int axis : {pairs.ndim() - 1, pairs.ndim() - 2}) {
    if (is_summed(pairs, axis, shape) && (!side || pairs.shape(axis) > pairs.shape(*side)))
      side = axis;
  }
  return side;
}

/// With an axis in front for each that is summed, and then those of `shape`.
Tensor with_summed_axes_first(Tensor x, const Shape& shape) {
  x = broadcast_to(x, broadcast_shapes(x.shape(), shape));
  Shape order;
  Shape batch;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const bool is_first = is_summed(x, axis, shape);
    order.insert(is_first ? batch.size() : axis, axis);
    if (is_first) batch.push_back(x.shape(axis));
  }
  return reshape(permute_dims(std::move(x), order), joined(batch, shape));
}

}  // namespace

Tensor with_pairs_summed(Tensor gradient, const Shape& shape) {
  const std::optional<int> side =
      is_pairs_of_product(gradient) ? summed_side(gradient, shape) : std::nullopt;
  if (!side) return gradient;
  Shape kept = gradient.shape();
  Tensor ones =
      primitive::constant(gradient.device(), gradient.dtype(), {std::exchange(kept[*side], 1)}, 1);
  std::vector<graph::ContractionAxis> axes;
  for (int axis = 0; axis < kept.size(); ++axis) {
    if (axis != *side) axes.push_back({axis, -1});
  }
  axes.push_back({*side, 0});
  return reshape(primitive::contract("backward", std::move(gradient), std::move(ones),
                                     {.axes = axes, .rank = kept.size() - 1, .zero_wins = true}),
                 kept);
}

bool passes_pairs(const tape::Step& step) {
  if (const auto* view = std::get_if<tape::View>(&step.rule)) {
    return is_row_major(view->place) &&
           element_count(step.shape) == element_count(step.inputs[0]->shape);
  }
  return std::holds_alternative<tape::Map>(step.rule) ||
         std::holds_alternative<tape::Identity>(step.rule);
}

bool UnsummedPairs::takes(const Tensor& gradient, const tape::Step& step) {
  return is_pairs_of_product(gradient) && !summed_side(gradient, step.shape) &&
         gradient.device() == step.device && is_real_floating(step.dtype);
}

void UnsummedPairs::add(const tape::Step& step, Tensor gradient, std::uint64_t origin) {
  gradient = with_summed_axes_first(
      astype(std::move(gradient), compute_type(step.gradient_dtype())), step.shape);
  const auto twin = std::ranges::find_if(terms_, [&](const Term& term) {
    return term.origin == origin && term.gradient.shape() == gradient.shape();
  });
  if (twin == terms_.end()) {
    terms_.push_back({origin, std::move(gradient)});
  } else {
    twin->gradient = std::move(twin->gradient) + std::move(gradient);
  }
}

}  // namespace plait::autograd

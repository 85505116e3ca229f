#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "autograd/derivatives.h"
#include "base/dtypes.h"
#include "graph/pairs.h"
#include "graph/queueing.h"
#include "ops/sliding.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/mapped_rules.h"
#include "tensor/primitives.h"

namespace plait::autograd {
namespace {

using graph::ContractionAxis;
using tape::Visit;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

graph::ContractionForm form_of(const tape::Contract& form, bool is_unrounded) {
  return {.axes = form.axes,
          .rank = form.rank,
          .may_copy = form.may_copy,
          .is_unrounded = is_unrounded,
          .allows_tf32 = form.allows_tf32,
          .slides = form.slides,
          .makes_pairs = form.makes_pairs,
          .zero_wins = true};
}

/// The product of a gradient and the other operand, which gives the gradient of `operand`.
Tensor product_with_partner(const tape::Contract& form, int operand, Shape shape, Tensor g,
                            Tensor partner) {
  graph::ContractionForm given = form_of(form, form.makes_pairs);
  if (!form.slides.empty()) {
    return (operand == 0 ? sliding_by_a : sliding_by_b)("backward", given, std::move(g),
                                                        std::move(partner), shape);
  }
  const auto own = operand == 0 ? &ContractionAxis::a : &ContractionAxis::b;
  const auto other = operand == 0 ? &ContractionAxis::b : &ContractionAxis::a;
  std::vector<ContractionAxis> kept(shape.size(), {-1, -1});
  std::vector<ContractionAxis> summed;
  for (int i = 0; i < std::ssize(form.axes); ++i) {
    const ContractionAxis axis{i < form.rank ? i : -1, form.axes[i].*other};
    const int position = form.axes[i].*own;
    if (axis.a < 0 && axis.b < 0) continue;
    if (position >= 0 && shape[position] != 1) {
      kept[position] = axis;
    } else {
      summed.push_back(axis);
    }
  }
  // With a single summed axis, the result may count as pairs.
  for (auto axis = summed.begin(); axis != summed.end() && summed.size() > 1;)
    axis = axis->extent(g.shape(), partner.shape()) == 1 ? summed.erase(axis) : axis + 1;
  Shape order;
  for (int position = 0; position < shape.size(); ++position) {
    const ContractionAxis axis = kept[position];
    const bool is_absent = axis.a < 0 && axis.b < 0;
    shape[position] = is_absent ? 1 : axis.extent(g.shape(), partner.shape());
    if (!is_absent) order.push_back(position);
  }
  // A sum over pairs gives whole vectors, which had better be runs.
  if (primitive::is_pairwise(g))
    std::ranges::sort(order, {}, [&](std::int64_t position) {
      return std::pair(kept[position].a < 0, position);
    });
  std::vector<ContractionAxis> axes;
  for (const std::int64_t position : order) axes.push_back(kept[position]);
  given.rank = order.size();
  axes.insert(axes.end(), summed.begin(), summed.end());
  given.axes = axes;
  Tensor product = primitive::contract("backward", std::move(g), std::move(partner), given);
  if (!std::ranges::is_sorted(order)) {
    Shape back = order;
    std::iota(back.begin(), back.end(), 0);
    std::ranges::sort(back, {}, [&](std::int64_t axis) { return order[static_cast<int>(axis)]; });
    product = permute_dims(std::move(product), back);
  }
  return reshape(std::move(product), shape);
}

/// The dtype in which a product's gradient is multiplied. bfloat16 is as fast as float16, and has
/// the range that gradients need.
DType narrow_type(const tape::Contract& form, const tape::Step& step) {
  return step.widens_float16 && form.dtype == float16 ? bfloat16 : form.dtype;
}

Tensor operand_gradient(const tape::Contract& form, const Visit& visit, int operand,
                        const Tensor& g, const Tensor& partner) {
  const DType dtype = visit.step->gradient_dtype();
  const DType narrow = narrow_type(form, *visit.step);
  const auto product = [&](Tensor gradient, Tensor factor) {
    Tensor result = product_with_partner(form, operand, visit.input_shape(operand),
                                         astype(std::move(gradient), narrow),
                                         astype(std::move(factor), narrow));
    // The operand was stored, so its gradient may be too, rather than computed by each reader.
    if (!form.has_pairs) graph::unpair(*node_of(result));
    return result;
  };
  if (form.rank == 0 && partner.size() == element_count(visit.input_shape(operand)) &&
      narrow == dtype) {
    // That of a dot product is a multiplication, in which a zero on either side wins.
    const Tensor slope = product(ones_like(g), conj(partner));
    return zero_where((g == 0) | (slope == 0), g * slope);
  }
  Tensor plain = product(g, conj(partner));
  if (visit.has_finite_operands) return plain;
  // What is not finite counts only where it meets a gradient other than zero.
  const Tensor is_finite = isfinite(partner);
  return where(product(g != 0, !is_finite) != 0, std::move(plain),
               product(g, where(is_finite, conj(partner), 0)));
}

/// If examples shared the operand, the sum over them is one more axis of the product.
Tensor summed_gradient(tape::Contract form, const Visit& visit, int operand) {
  Tensor g = visit.gradient();
  Tensor partner = visit.saved[1 - operand];
  for (const mapping::Level level : visit.summed_levels(operand)) {
    g = primitive::unmapped(std::move(g), level);
    partner = primitive::unmapped(std::move(partner), level);
    mapping::add_examples_axis(form.axes, form.slides, operand == 1, operand == 0);
    ++form.rank;
  }
  return operand_gradient(form, visit, operand, g, partner);
}

/// For each query, the sum over its keys of a weight times that weight's gradient. That equals the
/// result times its gradient, which has far fewer terms.
Tensor mean_gradient(const tape::Contract& form, const Shape& scores, Tensor terms) {
  Shape others;
  for (int i = 0; i < form.rank; ++i) {
    if (form.axes[i].a < 0 || scores[form.axes[i].a] == 1) others.push_back(i);
  }
  return primitive::view(sum(std::move(terms), Axes(others), keepdims), [&](const Layout& layout) {
    Layout rows{scores, Strides::filled(scores.size(), 0), layout.offset};
    rows.shape.back() = 1;
    for (int i = 0; i < form.rank; ++i) {
      if (form.axes[i].a >= 0) rows.strides[form.axes[i].a] = layout.strides[i];
    }
    return rows;
  });
}

/// A softmax from its parts, which have derivatives, with zeros in a row that is all hidden.
Tensor plain_softmax(const Tensor& scores) {
  const Tensor highest = max(detach(scores), -1, keepdims);
  const Tensor powers = exp(scores - where(highest == kHidden, 0, highest));
  const Tensor total = sum(powers, -1, keepdims);
  return powers / where(total == 0, 1, total);
}

}  // namespace

Tensors product_derivative(const tape::Contract& form, Visit& visit) {
  Tensors gradients(2);
  // The second is usually the smaller, and once it is done the first operand can go.
  for (const int operand : {1, 0}) {
    if (visit.wanted[operand]) {
      gradients[operand] =
          visit.ended.empty()
              ? operand_gradient(form, visit, operand, visit.gradient(), visit.saved[1 - operand])
              : summed_gradient(form, visit, operand);
    }
    visit.saved[1 - operand] = {};
  }
  return gradients;
}

// The weights are computed again from the scores, which are pending. So each product here, and each
// that the scores' gradient reaches, is a sum over pairs that stores none of them.
Tensors attention_derivative(const tape::Attend& rule, const Visit& visit) {
  const tape::Contract& form = rule.form;
  const auto& [given_scores, values, factor, statistics, result] =
      std::tie(visit.saved[0], visit.saved[1], visit.saved[2], visit.saved[3], visit.saved[4]);
  const DType wide = statistics.dtype();
  const DType narrow = narrow_type(form, *visit.step);
  const Tensor scores = astype(given_scores, wide);
  const Tensor g = astype(visit.gradient(), narrow);
  const auto scaled = [&](Tensor x) { return factor.has_value() ? std::move(x) * factor : x; };

  // NaN stays only where a query that has a gradient sees a key.
  const Tensor used = mean_gradient(form, scores.shape(), astype(abs(detach(g)), wide));
  const Tensor share = where(used == 0, 0, statistics[{ellipsis, Slice(1, 2)}]);
  const Tensor mean =
      mean_gradient(form, scores.shape(), chained(astype(g, wide), astype(result, wide)));
  const Tensor top = statistics[{ellipsis, Slice(0, 1)}];
  const Tensor highest = where(isnan(top), 0, top);
  for (const Tensor* rows : {&share, &highest, &mean}) graph::evaluate_soon(*node_of(*rows));
  // Computed by another kernel, a score may be rounded to above the highest.
  const Tensor powers = exp(minimum(scores - highest, 0));
  const Tensor weights = zero_where((powers == 0) | (share == 0),
                                    tape::mode().records ? plain_softmax(scores) : powers * share);

  Tensors gradients(3);
  if (visit.wanted[1]) {
    gradients[1] =
        product_with_partner(form, 1, values.shape(), g, astype(scaled(weights), narrow));
  }
  if (!visit.wanted[0] && !visit.wanted[2]) return gradients;
  tape::Contract pairs = form;
  pairs.makes_pairs = true;
  const Tensor of_weights =
      product_with_partner(pairs, 0, scores.shape(), g, astype(values, narrow));
  const auto is_watched = [](const tape::Step* step) { return step->is_watched(); };
  if (visit.wanted[2] && (!visit.wanted[0] || std::ranges::any_of(rule.passed, is_watched))) {
    gradients[2] = of_weights;
    return gradients;
  }
  gradients[0] = chained(weights, scaled(of_weights) - mean);
  return gradients;
}

Tensor product_tangent(const tape::Contract& form, const Visit& visit, const Tensors& tangents) {
  graph::ContractionForm given = form_of(form, visit.step->dtype != form.dtype);
  given.zero_wins = false;
  Tensor total;
  for (const int operand : {0, 1}) {
    if (!visit.wanted[operand]) continue;
    Tensor term = primitive::contract("jvp", operand == 0 ? tangents[0] : visit.saved[0],
                                      operand == 1 ? tangents[1] : visit.saved[1], given);
    total = total.has_value() ? std::move(total) + std::move(term) : std::move(term);
  }
  return total;
}

// The weights' own tangent, if they were ever a tensor, only repeats that of the scores.
Tensor attention_tangent(const tape::Attend& rule, const Visit& visit, const Tensors& tangents) {
  const Tensor& factor = visit.saved[2];
  const DType wide = visit.saved[3].dtype();
  const Tensor weights = plain_softmax(astype(visit.saved[0], wide));
  const auto mixed = [&](Tensor shares, const Tensor& vectors) {
    if (factor.has_value()) shares = std::move(shares) * factor;
    // A hidden key may hold anything.
    const Tensor wide_vectors = astype(vectors, wide);
    const Tensor is_finite = isfinite(wide_vectors);
    return primitive::contract("jvp", std::move(shares), where(is_finite, wide_vectors, 0),
                               form_of(rule.form, false));
  };
  // What is not finite still shows wherever the result has it.
  Tensor total = astype(detach(visit.saved[4]), wide) * 0;
  if (visit.wanted[0]) {
    const Tensor moved = chained(weights, astype(tangents[0], wide));
    total = std::move(total) + mixed(moved - weights * sum(moved, -1, keepdims), visit.saved[1]);
  } else if (visit.wanted[2]) {
    total = std::move(total) + primitive::contract("jvp", astype(tangents[2], wide),
                                                   astype(visit.saved[1], wide),
                                                   form_of(rule.form, false));
  }
  if (visit.wanted[1]) total = std::move(total) + mixed(weights, tangents[1]);
  return total;
}

}  // namespace plait::autograd

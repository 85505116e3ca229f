#include <utility>

#include "graph/pairs.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/softmax_pattern.h"
#include "tensor/tape.h"

namespace plait::primitive {
namespace {

using graph::ContractionForm;

Shape result_shape(std::string_view name, const Tensor& a, const Tensor& b,
                   const ContractionForm& form) {
  Shape shape;
  for (const graph::ContractionAxis& axis : form.axes.first(form.rank))
    shape.push_back(axis.extent(a.shape(), b.shape()));
  for (const graph::Slide& slide : form.slides) shape[slide.kept] = slide.count;
  check_shape(name, shape);
  return shape;
}

tape::Contract rule_for(const ContractionForm& form, DType dtype, bool has_pairs) {
  return {.axes = {form.axes.begin(), form.axes.end()},
          .rank = form.rank,
          .may_copy = form.may_copy,
          .allows_tf32 = form.allows_tf32,
          .slides = {form.slides.begin(), form.slides.end()},
          .dtype = dtype,
          .makes_pairs = false,
          .has_pairs = has_pairs};
}

bool sums_last_axis(const Tensor& a, const Tensor& b, const ContractionForm& form) {
  return form.slides.empty() && std::ssize(form.axes) == form.rank + 1 && a.ndim() > 0 &&
         form.axes.back().a == a.ndim() - 1 && a.shape(-1) > 1 && b.size() > 0 &&
         !form.is_unrounded;
}

Tensor attend(std::string_view name, SoftmaxPattern softmax, const Tensor& weights, Tensor values,
              const ContractionForm& form) {
  auto& [scores, factor, steps] = softmax;
  const Shape shape = result_shape(name, scores, values, form);
  tape::Entry entry(scores, values, weights);
  auto [result, statistics] =
      graph::attend(node_of(scores), factor.has_value() ? node_of(factor) : graph::Ref(),
                    node_of(values), form, shape, static_cast<bool>(entry));
  if (entry) {
    entry.set(tape::Attend{rule_for(form, values.dtype(), true), std::move(steps)}, scores, values,
              factor, wrap(std::move(statistics)));
    entry.save_output();
  }
  scores = factor = values = {};
  graph::queue_attention(result);
  return entry.finish(wrap(std::move(result)));
}

}  // namespace

Tensor contract(std::string_view name, Tensor a, Tensor b, ContractionForm form) {
  form.allows_tf32 |= tape::mode().allows_tf32;
  if (sums_last_axis(a, b, form)) {
    if (std::optional<SoftmaxPattern> softmax = find_softmax(a)) {
      // Only the weights' history is of use.
      take_node(a);
      form.zero_wins = false;
      return attend(name, std::move(*softmax), a, std::move(b), form);
    }
    const graph::Lock lock(node_of(a));
    const bool is_trained = tape::mode().records && (a.requires_grad() || b.requires_grad());
    if (!form.zero_wins && form.axes.back().b >= 0 &&
        graph::is_costly_hidden_layer(*node_of(a), *node_of(b), form.axes.back().b, is_trained))
      graph::unpair(*node_of(a));
  }
  const Shape shape = result_shape(name, a, b, form);
  tape::Entry entry(a, b);
  if (entry) {
    entry.set(rule_for(form, a.dtype(), graph::has_pairs(node_of(a), node_of(b), form, shape)),
              entry.wants(1) ? a : Tensor(), entry.wants(0) ? b : Tensor());
  }
  return entry.finish(wrap(graph::contract(take_node(a), take_node(b), form, shape)));
}

Tensor attend(std::string_view name, Tensor scores, Tensor factor, Tensor values,
              const ContractionForm& form) {
  return attend(name, {std::move(scores), std::move(factor)}, {}, std::move(values), form);
}

bool is_pairwise(const Tensor& x) {
  const graph::Lock lock(node_of(x));
  return graph::is_pairwise(*node_of(x));
}

}  // namespace plait::primitive

#include <utility>
#include <vector>

#include "graph/pairs.h"
#include "tensor/access.h"
#include "tensor/mapped_rules.h"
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
      mapping::attend(node_of(scores), factor.has_value() ? node_of(factor) : graph::Ref(),
                      node_of(values), form, shape, static_cast<bool>(entry));
  if (entry) {
    entry.set(tape::Attend{rule_for(form, values.dtype(), true), std::move(steps)}, scores, values,
              factor, wrap(std::move(statistics)));
    entry.save_output();
  }
  scores = factor = values = {};
  Tensor mixed = wrap(std::move(result));
  graph::queue_attention(node_of(mapping::all_examples(mixed)));
  return entry.finish(std::move(mixed));
}

/// The product of all examples is one like any other, and may be found to be attention.
Tensor contract_examples(std::string_view name, Tensor a, Tensor b, ContractionForm form,
                         mapping::Level level) {
  tape::Entry entry(a, b);
  if (entry) {
    entry.set(rule_for(form, a.dtype(), false), entry.wants(1) ? a : Tensor(),
              entry.wants(0) ? b : Tensor());
    // The derivative will read them as they are.
    if (!form.zero_wins) graph::unpair(*node_of(a)), graph::unpair(*node_of(b));
  }
  std::vector axes(form.axes.begin(), form.axes.end());
  std::vector slides(form.slides.begin(), form.slides.end());
  mapping::add_examples_axis(axes, slides, mapping::is_at(*node_of(a), level),
                             mapping::is_at(*node_of(b), level));
  form.axes = axes;
  form.slides = slides;
  ++form.rank;
  const auto examples_of = [&](Tensor& x) {
    const bool has_examples = mapping::is_at(*node_of(x), level);
    return wrap(has_examples ? mapping::unmapped(take_node(x), level) : take_node(x));
  };
  Tensor all = contract(name, examples_of(a), examples_of(b), form);
  return entry.finish(wrap(mapping::mapped(take_node(all), level)));
}

}  // namespace

Tensor contract(std::string_view name, Tensor a, Tensor b, ContractionForm form) {
  form.allows_tf32 |= tape::mode().allows_tf32;
  form.allows_int8 = tape::mode().allows_int8;
  if (const auto level = mapping::innermost_of(node_of(a), node_of(b)))
    return contract_examples(name, std::move(a), std::move(b), form, *level);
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
  return graph::is_pairwise(graph::all_examples(*node_of(x)));
}

}  // namespace plait::primitive

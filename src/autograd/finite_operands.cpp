#include "autograd/finite_operands.h"

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <utility>
#include <variant>

#include "base/dtypes.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "planner/costs.h"
#include "tensor/primitives.h"

namespace plait::autograd {
namespace {

using kernel::Op;
using tape::Step;

template <class... Rules>
bool is_any_of(const Step& step) {
  return (std::holds_alternative<Rules>(step.rule) || ...);
}

/// NaN in a parameter, or in quantised weights, is a fault in itself, which may as well be loud.
bool is_parameter(const Tensor& x) {
  if (const graph::Lock lock(node_of(x)); planner::is_unpacked(*node_of(x))) return true;
  const Step* step = tape::history_of(x).get();
  while (step != nullptr && is_any_of<tape::Identity, tape::View>(*step))
    step = step->inputs[0].get();
  return step != nullptr && step->is_parameter;
}

/// A sum that overflows only costs time. Sliding windows are read as the span that they cover.
Tensor is_all_finite(Tensor x) {
  x = primitive::view(std::move(x), [](const Layout& layout) {
    const auto [low, high] = span_of(layout);
    const bool repeats = high - low + 1 < element_count(layout.shape);
    return repeats ? Layout{{high - low + 1}, {1}, low} : layout;
  });
  const DType wide = compute_type(x.dtype());
  return isfinite(sum(astype(std::move(x), wide)));
}

}  // namespace

bool may_mask(Step& step) {
  const bool has_constant = std::ranges::count(step.inputs, nullptr) > 0;
  if (const auto* map = std::get_if<tape::Map>(&step.rule)) {
    if (map->op != Op::multiply)
      return map->op == Op::where || map->op == Op::minimum || map->op == Op::maximum;
    const auto is_tensor = [](const Tensor& x) { return x.has_value() && x.size() > 1; };
    return has_constant &&
           (step.dropped_by() || std::ranges::any_of(step.saved_values(), is_tensor));
  }
  if (const auto* reduce = std::get_if<tape::Reduce>(&step.rule)) return reduce->op != Op::sum;
  if (is_any_of<tape::View>(step))
    return element_count(step.shape) < element_count(step.inputs[0]->shape);
  if (is_any_of<tape::Contract>(step)) return has_constant;
  return is_any_of<tape::Write, tape::Gather, tape::Take, tape::Scatter, tape::Constant, tape::Port,
                   tape::Attend>(step);
}

std::vector<bool> have_finite_operands(std::span<Step* const> products) {
  const NoGrad unrecorded;
  Tensors answers;
  std::unordered_map<const graph::Node*, std::size_t> answer_of;
  std::vector<std::vector<std::size_t>> questions;
  for (Step* step : products) {
    if (!questions.empty() && (step->dropped_by() || step->device != products[0]->device)) break;
    questions.emplace_back();
    for (const Tensor& x : step->saved_values()) {
      if (!x.has_value() || x.size() == 0 || is_parameter(x) ||
          (std::get<tape::Contract>(step->rule).has_pairs && primitive::is_pairwise(x)))
        continue;
      const auto [entry, is_new] = answer_of.try_emplace(node_of(x).get(), answers.size());
      if (is_new) answers.push_back(is_all_finite(mapping::all_examples(x)));
      questions.back().push_back(entry->second);
    }
  }
  const std::vector<bool> is_finite =
      answers.empty() ? std::vector<bool>() : stack(std::move(answers)).to_vector<bool>();
  std::vector<bool> results;
  results.reserve(questions.size());
  for (const auto& asked : questions)
    results.push_back(std::ranges::all_of(asked, [&](std::size_t i) { return is_finite[i]; }));
  return results;
}

}  // namespace plait::autograd

// Sums of products over labelled axes, as NumPy's einsum has them, in a near-best order.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/plan.h"
#include "plait/tensor.h"

namespace plait {

struct EinsumOptions {
  /// How an order is found. `memory_limit` is by default what fits half of the device's memory.
  SearchOptions search;
  /// An order to use in place of a search. It is never refused for its cost.
  std::optional<Plan> plan;
};

/// `einsum("bij,bjk->bik", {a, b})`. Any letter is a label. A transpose or a diagonal is a view.
///
/// Throws ParseError for a malformed equation, ShapeError for extents that do not fit it, and
/// ValueError for a plan that does not, or for a network that would take over 10^17
/// multiplications.
Tensor einsum(std::string_view equation, std::vector<Tensor> operands,
              const EinsumOptions& options = {});

template <std::convertible_to<Tensor>... Tensors>
Tensor einsum(std::string_view equation, Tensor first, Tensors&&... rest) {
  std::vector<Tensor> operands;
  operands.reserve(1 + sizeof...(rest));
  operands.push_back(std::move(first));
  (operands.push_back(std::forward<Tensors>(rest)), ...);
  return einsum(equation, std::move(operands));
}

/// Among labels, what `...` is in an equation.
inline constexpr std::int64_t ellipsis_label = INT64_MIN;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

/// NumPy's interleaved form: `einsum({{a, {0, 1}}, {b, {1, 2}}}, Labels{0, 2})`. Without `output`,
/// it has the labels that come once, in ascending order.
Tensor einsum(std::vector<Labelled> operands, const std::optional<Labels>& output = {},
              const EinsumOptions& options = {});

}  // namespace plait

#include "einsum/binding.h"

#include <algorithm>

#include "base/fail.h"
#include "base/shapes.h"

namespace plait::ein {
namespace {

/// Axes under an ellipsis get the labels -1, -2 and so on from its end, and so broadcast.
Labels expanded(const Labels& labels, int ellipsis_rank) {
  Labels all;
  for (const std::int64_t label : labels) {
    if (label != ellipsis_label) all.push_back(label);
    for (int i = label == ellipsis_label ? ellipsis_rank : 0; i > 0; --i) all.push_back(-i);
  }
  return all;
}

int count_ellipses(const Labels& labels) {
  for (const std::int64_t label : labels) {
    if (label < 0 && label != ellipsis_label)
      fail<ValueError>("einsum: label {} is negative", label);
  }
  const auto count = static_cast<int>(std::ranges::count(labels, ellipsis_label));
  if (count > 1) fail<ValueError>("einsum: a term may have only one ellipsis");
  return count;
}

int rank_of_ellipsis(const Labels& labels, const Shape& shape, std::size_t operand) {
  const int ellipses = count_ellipses(labels);
  const auto named = std::ssize(labels) - ellipses;
  if (named > shape.size() || (ellipses == 0 && named < shape.size())) {
    fail<ShapeError>("einsum: operand {} has shape {}, but {} label{}", operand, shape, named,
                     named == 1 ? "" : "s");
  }
  return shape.size() - static_cast<int>(named);
}

Labels output_of(const Equation& equation, const std::vector<Labels>& inputs, int ellipsis_rank) {
  if (equation.output) {
    if (count_ellipses(*equation.output) == 0 && ellipsis_rank > 0) {
      fail<ShapeError>(
          "einsum: the operands have axes under an ellipsis, so the output needs one too");
    }
    return expanded(*equation.output, ellipsis_rank);
  }
  std::map<std::int64_t, int> uses;
  for (const Labels& labels : inputs) {
    for (const std::int64_t label : labels) ++uses[label];
  }
  Labels output;
  for (const auto& [label, count] : uses) {
    if (label < 0 || count == 1) output.push_back(label);
  }
  return output;
}

/// Between operands an extent of one broadcasts. Within one it does not.
std::map<std::int64_t, std::int64_t> extents_of(const Equation& equation,
                                                const std::vector<Labels>& inputs,
                                                std::span<const Tensor> operands) {
  std::map<std::int64_t, std::int64_t> sizes;
  std::map<std::int64_t, std::size_t> sources;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Shape& shape = operands[i].shape();
    for (int axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t label = inputs[i][axis];
      const std::int64_t first =
          shape[static_cast<int>(std::ranges::find(inputs[i], label) - inputs[i].begin())];
      if (first != shape[axis]) {
        fail<ShapeError>("einsum: {} has extents {} and {} in operand {}", equation.name_of(label),
                         first, shape[axis], i);
      }
      std::int64_t& size = sizes.try_emplace(label, 1).first->second;
      if (size == 1) {
        size = shape[axis];
        sources[label] = i;
      } else if (shape[axis] != size && shape[axis] != 1) {
        fail<ShapeError>("einsum: {} has extent {} in operand {}, and {} in operand {}",
                         equation.name_of(label), size, sources[label], shape[axis], i);
      }
    }
  }
  return sizes;
}

Binding::View view_of(const Network& network, const Legs& legs, const Labels& labels,
                      const Shape& shape) {
  Labels axes;
  for (const int leg : legs) axes.push_back(network.names[leg]);
  Binding::View view;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && std::ranges::count(axes, labels[axis]) == 0)
      axes.push_back(labels[axis]);
    view.targets.push_back(shape[axis] == 1 ? -1
                                            : std::ranges::find(axes, labels[axis]) - axes.begin());
    view.is_plain &= view.targets.back() == axis;
  }
  view.summed = static_cast<int>(axes.size() - legs.size());
  return view;
}

}  // namespace

Binding::Binding(const Equation& equation, std::span<const Tensor> operands) {
  if (equation.inputs.size() != operands.size()) {
    fail<ValueError>("einsum: the equation has {} operand{}, but there are {}",
                     equation.inputs.size(), equation.inputs.size() == 1 ? "" : "s",
                     operands.size());
  }
  std::vector<Labels> inputs;
  int ellipsis_rank = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const int own = rank_of_ellipsis(equation.inputs[i], operands[i].shape(), i);
    inputs.push_back(expanded(equation.inputs[i], own));
    ellipsis_rank = std::max(ellipsis_rank, own);
  }
  const Labels output = output_of(equation, inputs, ellipsis_rank);
  const auto sizes = extents_of(equation, inputs, operands);
  is_empty = std::ranges::any_of(sizes, [](const auto& each) { return each.second == 0; });

  // An operand that broadcasts along a label does not have it.
  std::vector<Labels> present(inputs.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (int axis = 0; axis < operands[i].ndim(); ++axis) {
      if (operands[i].shape()[axis] == sizes.at(inputs[i][axis]))
        present[i].push_back(inputs[i][axis]);
    }
  }
  network = Network("einsum", present, output, sizes);
  for (const std::int64_t label : output) shape.push_back(sizes.at(label));
  check_shape("einsum", shape);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    views.push_back(view_of(network, network.inputs[i], inputs[i], operands[i].shape()));
  }
}

}  // namespace plait::ein

// Not part of the API: what the Python package needs to know of histories.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plait/autograd.h"
#include "plait/hooks.h"

namespace plait::detail {

/// Which of users' functions a history keeps alive, for Python's collector.
struct HistoryGraph {
  struct Step {
    std::vector<int> inputs;  // Earlier steps.
    std::vector<std::shared_ptr<const TensorFunction>> checkpointed;
    std::shared_ptr<const Derivative> derivative;
    std::vector<std::shared_ptr<const GradientHook>> hooks;
  };

  std::vector<Step> steps;
  std::vector<int> roots;  // The step of each tensor.
};

/// The tensors require gradients.
HistoryGraph history_graph(std::span<const Tensor> tensors);

/// Whoever passes a module's `parameters` to a function that calls the module wants the gradient of
/// that call, and would get zeros. This throws ValueError if the function reached any of them other
/// than through its `inputs`. Frozen ones are null, and leave no trace: then it must use some
/// input.
void check_uses_arguments(const Tensors& inputs, const Tensors& outputs,
                          std::span<const std::shared_ptr<tape::Step>> parameters);

}  // namespace plait::detail

// Not part of the API: which of users' functions a history keeps alive, for Python's collector.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plait/autograd.h"

namespace plait::detail {

struct HistoryGraph {
  struct Step {
    std::vector<int> inputs;  // Earlier steps.
    std::vector<std::shared_ptr<const TensorFunction>> checkpointed;
    std::shared_ptr<const Derivative> derivative;
  };

  std::vector<Step> steps;
  std::vector<int> roots;  // The step of each tensor.
};

/// The tensors require gradients.
HistoryGraph history_graph(std::span<const Tensor> tensors);

}  // namespace plait::detail

// Not part of the API: a step on state that the caller keeps, as Python's optimizers do.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plait/nn/optimizers.h"

namespace plait::detail {

/// One parameter's part in a step.
struct StepTarget {
  nn::Parameter parameter;
  const nn::Optimizer::Rule* rule;
  double lr;
  std::vector<Tensor*> state;  ///< Those with no value are given their first.
  std::int64_t* steps;
};

/// As `Optimizer::step`, for each target that has a gradient.
void take_step(std::span<const StepTarget> targets);

/// Zeros, of the shape, dtype and device that each tensor of a parameter's state has.
Tensor first_state(const Tensor& parameter);

/// Throws ValueError if `backward` would give it no gradient, though it requires one.
void check_is_leaf(const Tensor& parameter, std::size_t position);

}  // namespace plait::detail

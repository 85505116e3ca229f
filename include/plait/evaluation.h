// Saying when work runs, and seeing what it is. No program needs these for its results.
#pragma once

#include <concepts>
#include <functional>
#include <span>
#include <string>

#include "plait/tensor.h"

namespace plait {

/// Starts computing these tensors together, so that what they share is computed once.
void eval(std::span<const Tensor> tensors);

/// As `eval`, and waits until they are computed. Throws what a read of them would.
void synchronize(std::span<const Tensor> tensors);

template <std::same_as<Tensor>... Rest>
void eval(const Tensor& first, const Rest&... rest) {
  eval(std::initializer_list<Tensor>{first, rest...});
}

template <std::same_as<Tensor>... Rest>
void synchronize(const Tensor& first, const Rest&... rest) {
  synchronize(std::initializer_list<Tensor>{first, rest...});
}

/// The kernels that computing `x` would run, with their bytes and operations. Nothing is run.
/// Writes and large products start when they are called, so they are never among them.
std::string explain(const Tensor& x);

/// Calls `formula`, computes its result, and describes every kernel that ran.
std::string explain(const std::function<Tensor()>& formula);

}  // namespace plait

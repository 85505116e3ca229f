// Saying when work runs, and seeing what it is. No program needs these for its results.
#pragma once

#include <concepts>
#include <cstdint>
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

enum class Explanation : std::uint8_t {
  summary,   ///< Two lines for each kind of kernel, with repeats folded. It fits a screen.
  listing,   ///< Every kernel, with its instructions.
  graphviz,  ///< A picture, in the DOT language.
};

/// The kernels that computing `x` would run, with their bytes and operations, and why each ends
/// where it does. Nothing is run. Writes have run already, and so are never among them.
std::string explain(const Tensor& x, Explanation form = Explanation::summary);

/// Calls `formula`, computes its result if that has a value, and describes the kernels that ran.
std::string explain(const std::function<Tensor()>& formula,
                    Explanation form = Explanation::summary);

}  // namespace plait

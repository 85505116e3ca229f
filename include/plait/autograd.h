// Gradients. `Tensor` has `requires_grad`, `backward` and `grad`; these are the scopes, and the
// ways to differentiate a function. For complex numbers the gradient of a real L is
// dL/dre + i dL/dim, as in PyTorch.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "plait/detail/trees.h"
#include "plait/tensor.h"

namespace plait {

/// The same values, with no history: no gradient flows back through them.
Tensor detach(Tensor x);

/// While it lives this thread records nothing, and a tensor that is written to keeps its history.
class [[nodiscard]] NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool outer_;
};

/// Mixed precision. While it lives, this thread's matrix products, einsums and convolutions round
/// their real operands, other than float64, to a 16-bit dtype, and give that dtype. With none they
/// do not. Throws DTypeError for any other dtype.
class [[nodiscard]] Autocast {
 public:
  explicit Autocast(std::optional<DType> dtype = bfloat16);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  std::optional<DType> outer_;
};

/// While it lives, this thread's float32 products and convolutions, and later their gradients, may
/// round their operands to 11 bits (TF32). That is several times faster on NVIDIA's matrix units,
/// through CUDA, and changes nothing on other devices.
class [[nodiscard]] AllowTf32 {
 public:
  explicit AllowTf32(bool allowed = true);
  ~AllowTf32();
  AllowTf32(const AllowTf32&) = delete;
  AllowTf32& operator=(const AllowTf32&) = delete;

 private:
  bool outer_;
};

using TensorFunction = std::function<Tensors(const Tensors&)>;

struct Vjp {
  Tensors outputs;
  /// From a gradient for each output to one for each input. An output whose gradient has no value
  /// is left out. It may be called many times.
  TensorFunction pullback;
};

/// Calls the function, and gives the means to differentiate that call. No tensor's `grad` changes.
/// If the inputs, or what the function captured, require gradients then so do the results, and so
/// calls nest to any order. Throws DTypeError for an input that is not floating.
Vjp vjp(const TensorFunction& function, const Tensors& inputs);

namespace detail {

/// The function's first output is differentiated. Returns all of them, and then the gradients.
std::pair<Tensors, Tensors> outputs_and_gradients(const TensorFunction& function,
                                                  const Tensors& inputs);

}  // namespace detail

/// A function that gives `function(x, rest...)`, one real number, and its gradient with respect to
/// `x`: a tensor, or vectors, maps and pairs of them. The two are the `value` and the `gradient`
/// of a ValueAndGrad. It nests as `vjp` does.
template <class Function>
auto value_and_grad(Function function) {
  return [function = std::move(function)]<class X>(const X& x, const auto&... rest) {
    const auto call = [&](const Tensors& given) {
      return Tensors{function(detail::filled(x, given), rest...)};
    };
    auto [outputs, gradients] = detail::outputs_and_gradients(call, detail::tensors_in(x));
    return ValueAndGrad<X>{std::move(outputs[0]), detail::filled(x, gradients)};
  };
}

/// The same for the gradient alone.
template <class Function>
auto grad(Function function) {
  return [both = value_and_grad(std::move(function))](const auto&... arguments) {
    return both(arguments...).gradient;
  };
}

/// From a call's inputs, its outputs and their gradients to a gradient for each input, of its
/// shape. One with no value stands for zeros.
using Derivative =
    std::function<Tensors(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients)>;

/// `function` with a derivative of your own. Nothing inside it is recorded, so no gradient reaches
/// what it captures. If `derivative` is plain tensor code, it can be differentiated in turn.
TensorFunction custom_vjp(TensorFunction function, Derivative derivative);

/// Calls the function, but saves only the inputs for backward, which runs it again. It draws the
/// same random numbers then. What it captures gets gradients; if that has changed, backward throws.
Tensors checkpoint(TensorFunction function, const Tensors& inputs);
Tensor checkpoint(std::function<Tensor(Tensor)> function, const Tensor& x);

}  // namespace plait

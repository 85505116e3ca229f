// Composites of real numbers with a derivative of their own, where that of the parts would save
// several values, or overflow where the function does not.
#pragma once

#include <string_view>
#include <utility>

#include "base/dtypes.h"
#include "plait/autograd.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {

/// Which value a derivative takes.
enum class From : bool { input, output };

/// Applies `formula` in at least float32, and rounds once. `derivative` takes the gradient, and
/// then the value.
template <class Formula, class Derivative>
Tensor with_derivative(std::string_view name, Tensor x, const Formula& formula, From from,
                       const Derivative& derivative) {
  const DType dtype = floating(x.dtype());
  const DType wide = compute_type(dtype);
  if (is_complex(dtype)) fail_dtype(name, dtype);
  tape::Entry entry(x);
  if (entry) {
    entry.set([=](const tape::Visit& visit) {
      return Tensors{derivative(astype(visit.gradient(), wide), astype(visit.saved[0], wide))};
    });
    from == From::input ? entry.save(x) : entry.save_output();
  }
  return entry.finish(astype(formula(astype(detach(std::move(x)), wide)), dtype));
}

}  // namespace plait

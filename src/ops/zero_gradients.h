// A value with no part in a result has a gradient of zero, and that must stay zero whatever slope
// it is multiplied by: the branch that `where` does not take may well be infinite, or NaN.
#pragma once

#include <utility>

#include "plait/elementwise.h"

namespace plait {

/// `product`, but zero where one of its factors `is_zero`.
inline Tensor zero_where(Tensor is_zero, Tensor product) {
  // A product that is zero anyway must stay, for the sake of its own derivative.
  if (product.requires_grad()) is_zero = std::move(is_zero) & isnan(product);
  return where(std::move(is_zero), 0, std::move(product));
}

/// `gradient * slope`, in which a gradient of zero wins.
inline Tensor chained(const Tensor& gradient, Tensor slope) {
  return zero_where(gradient == 0, gradient * std::move(slope));
}

}  // namespace plait

#pragma once

#include "plait/tensor.h"

namespace plait::nn {

/// Adds a bias, if there is one, along the axis that has `after` others after it. Under an Autocast
/// the result keeps the product's dtype.
Tensor biased(Tensor product, Tensor bias, int after = 0);

}  // namespace plait::nn

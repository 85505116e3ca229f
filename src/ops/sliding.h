// The two products that are the derivatives of one that slides, as a convolution does. Each slides
// too. No axis of `form` broadcasts, and each axis of an operand is in it.
#pragma once

#include <string_view>

#include "graph/calls.h"
#include "plait/tensor.h"

namespace plait {

/// The derivative by `a`, whose shape is given. `result` is shaped like that of `form`.
Tensor sliding_by_a(std::string_view name, const graph::ContractionForm& form, Tensor result,
                    Tensor b, const Shape& a_shape);

/// The derivative by `b`, which is a transposed convolution. Positions that a stride reaches with
/// different taps come from different products, so that nothing is multiplied by inserted zeros.
Tensor sliding_by_b(std::string_view name, const graph::ContractionForm& form, Tensor result,
                    Tensor a, const Shape& b_shape);

}  // namespace plait

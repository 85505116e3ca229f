// Floats of 8 bits. With 2 bits of fraction they are the upper half of a float16. With 3 they have
// no infinity, and one NaN of each sign, whose other bits are all set.
#pragma once

#include "plait/tensor.h"

namespace plait::quantized {

/// From uint8 to float32.
Tensor from_float8(const Tensor& bytes, int fraction_bits);

/// The nearest, ties to even. What is too large becomes infinite, or NaN if there is no infinity.
Tensor to_float8(const Tensor& x, int fraction_bits);

}  // namespace plait::quantized

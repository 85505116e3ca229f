#pragma once

#include "kernel/fourier.h"
#include "plait/tensor.h"

namespace plait::fft {

using Form = kernel::Fourier::Form;

/// A kernel::Fourier on any device, with its derivative. `x` has a dtype that the kernel takes, and
/// last axes that fit `lengths`; but it may be empty, and any term may be complex.
Tensor unscaled(Form form, Tensor x, const Shape& lengths);

/// Cut, or padded with zeros.
Tensor resized(Tensor x, int axis, std::int64_t length);

/// Times a real factor, part by part.
Tensor scaled(Tensor x, Operand factor);

}  // namespace plait::fft

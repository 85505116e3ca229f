#pragma once

#include "plait/tensor.h"

namespace plait::fft {

/// The unscaled forward transform of complex numbers along the last axis, as plain tensor code,
/// for a device that has no transform of its own.
Tensor portable_transform(Tensor x);

}  // namespace plait::fft

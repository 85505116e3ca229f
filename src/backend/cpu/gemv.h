#pragma once

#include "kernel/contraction.h"

namespace plait::cpu {

/// Multiplies a vector by a matrix, or a batch of each, at the speed of memory. False, and nothing
/// is done, unless they are of float32 or float64, with neighbours along one axis of each.
bool try_gemv(const kernel::Contraction& product);

}  // namespace plait::cpu

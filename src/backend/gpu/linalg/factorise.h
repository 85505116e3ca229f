#pragma once

#include "backend/gpu/linalg/dispatcher.h"
#include "kernel/factorisation.h"

namespace plait::gpu::linalg {

/// Any method but `eig`. For `eigh` and `svd` the elements are finite, and the largest is near one.
void factorise(Dispatcher& gpu, const kernel::Factorisation& job);

}  // namespace plait::gpu::linalg

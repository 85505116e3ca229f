#pragma once

#include "backend/gpu/limits.h"

namespace plait::cuda {

/// What a device of this compute capability offers: nothing before 80, `mma.sync` from there on,
/// and `wgmma` too at 90. `shared_bytes` is the most that a block can ask for.
gpu::MatrixUnits tensor_cores(int architecture, int processors, int shared_bytes);

}  // namespace plait::cuda

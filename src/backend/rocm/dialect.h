#pragma once

#include "backend/gpu/dialect.h"

namespace plait::rocm {

/// It serves for wavefronts of either size. After a kernel's own parameters comes an `i32`: the
/// number of the launch's first block.
const gpu::Dialect& dialect();

}  // namespace plait::rocm

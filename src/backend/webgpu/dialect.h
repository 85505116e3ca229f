#pragma once

#include "backend/gpu/dialect.h"
#include "backend/webgpu/adapters.h"

namespace plait::webgpu {

/// The capabilities must outlive it.
gpu::Dialect make_dialect(const Capabilities& capabilities);

}  // namespace plait::webgpu

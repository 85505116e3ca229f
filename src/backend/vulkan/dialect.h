#pragma once

#include "backend/gpu/dialect.h"
#include "backend/vulkan/capabilities.h"

namespace plait::vulkan {

/// GLSL, within what the device offers.
gpu::Dialect make_dialect(const Capabilities& capabilities);

}  // namespace plait::vulkan

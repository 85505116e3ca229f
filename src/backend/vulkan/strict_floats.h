#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/vulkan/capabilities.h"

namespace plait::vulkan {

/// The module with no float operation open to fusing or reordering, and with each float control
/// that the device has. GLSL has no word for the controls, and its `precise` stops at a call.
std::vector<std::uint32_t> with_strict_floats(std::span<const std::uint32_t> spirv,
                                              const Capabilities& capabilities);

}  // namespace plait::vulkan

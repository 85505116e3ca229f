// GLSL to SPIR-V, through glslang.
#pragma once

#include <glslang/build_info.h>
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string>
#include <vector>

// Whether both glslang and Vulkan's headers know cooperative matrices, of bfloat16 too.
#if GLSLANG_VERSION_MAJOR >= 16 && defined(VK_KHR_shader_bfloat16)
#define PLAIT_VULKAN_MATRICES 1
#else
#define PLAIT_VULKAN_MATRICES 0
#endif

namespace plait::vulkan {

std::string glslang_version();

/// A compute shader, for Vulkan 1.2. Throws DeviceError.
std::vector<std::uint32_t> compile_glsl(const std::string& source);

}  // namespace plait::vulkan

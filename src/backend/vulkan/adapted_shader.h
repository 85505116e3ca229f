#pragma once

#include <optional>
#include <string>

#include "backend/vulkan/vkfft.h"

namespace plait::vulkan {

/// A shader of VkFFT's, made to run as plait's do: its arguments are the addresses of its arrays,
/// and its blocks are numbered along one axis.
struct AdaptedShader {
  std::string source;
  std::int64_t blocks;
  int threads;
};

/// Nothing if the shader asks for more than the limits allow, as VkFFT's may.
std::optional<AdaptedShader> adapt(const Script::Pass& pass, const gpu::Limits& limits);

}  // namespace plait::vulkan

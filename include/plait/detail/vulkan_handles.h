// The plain data of plait/vulkan.h. Each pointer is one of Vulkan's own handle types.
#pragma once

#include <cstdint>

struct VkBuffer_T;
struct VkDevice_T;
struct VkInstance_T;
struct VkPhysicalDevice_T;
struct VkQueue_T;

namespace plait::vulkan {

/// They stay valid for the life of the process. The device has buffer device addresses turned on.
struct Handles {
  VkInstance_T* instance = nullptr;
  VkPhysicalDevice_T* physical_device = nullptr;
  VkDevice_T* device = nullptr;
  VkQueue_T* queue = nullptr;  ///< Submit to it only within `use_queue`.
  std::uint32_t queue_family = 0;
};

/// The buffer may serve for storage, for uniforms and for copies.
struct BufferPlace {
  VkBuffer_T* buffer = nullptr;
  std::uint64_t offset = 0;  ///< In bytes.
};

}  // namespace plait::vulkan

#include "backend/vulkan/logical_device.h"

#include <vector>

#include "backend/vulkan/chain.h"
#include "backend/vulkan/glsl.h"
#include "base/fail.h"

namespace plait::vulkan {
namespace {

VkBool32 flag(bool is_on) { return is_on ? VK_TRUE : VK_FALSE; }

}  // namespace

LogicalDevice::LogicalDevice(const Capabilities& offered) : capabilities(offered) {
  const VkBool32 matrices = flag(offered.has_matrix_unit());
  const VkPhysicalDeviceFeatures features{.shaderFloat64 = flag(offered.has_float64),
                                          .shaderInt64 = flag(offered.has_int64()),
                                          .shaderInt16 = matrices};
  VkPhysicalDeviceVulkan11Features features11{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .storageBuffer16BitAccess = flag(offered.has_narrow_storage)};
  VkPhysicalDeviceVulkan12Features features12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .storageBuffer8BitAccess = flag(offered.has_narrow_storage),
      .shaderFloat16 = matrices,
      .timelineSemaphore = VK_TRUE,
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = matrices,
      .vulkanMemoryModelDeviceScope = matrices};
  const float priority = 1;
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = offered.queue_family,
                                       .queueCount = 1,
                                       .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queues,
                          .pEnabledFeatures = &features};
  chain(info, features11);
  chain(info, features12);

  std::vector<const char*> extensions;
  const auto extend = [&](bool is_used, const char* name, auto& own_features) {
    if (!is_used) return;
    extensions.push_back(name);
    chain(info, own_features);
  };
  VkPhysicalDeviceSubgroupSizeControlFeatures sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES, nullptr, VK_TRUE, VK_TRUE};
  extend(offered.limits.has_shuffles, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, sizes);
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES, nullptr, VK_TRUE};
  extend(offered.has_byte_dots, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dots);
#if PLAIT_VULKAN_MATRICES
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR units{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
      .cooperativeMatrix = VK_TRUE};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR brain{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR,
      .shaderBFloat16Type = VK_TRUE,
      .shaderBFloat16CooperativeMatrix = VK_TRUE};
  extend(offered.has_matrix_unit(), VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, units);
  extend(offered.limits.units.bfloat16.m > 0, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME, brain);
#endif
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  check(api.create_device(offered.physical, &info, nullptr, &handle), "opening the device");
  api.device_queue(handle, offered.queue_family, 0, &queue);
}

Buffer LogicalDevice::make_buffer(std::int64_t bytes, VkMemoryPropertyFlags needed,
                                  VkMemoryPropertyFlags wanted) const {
  constexpr std::string_view kDoing = "allocating";
  Buffer buffer;
  buffer.handle =
      make(api.create_buffer, api.destroy_buffer,
           {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
            .size = static_cast<VkDeviceSize>(bytes),
            .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                     VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                     VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
           kDoing);
  VkMemoryRequirements needs{};
  api.buffer_needs(handle, buffer.handle.get(), &needs);
  int type = capabilities.memory_type(needed | wanted, needs.memoryTypeBits);
  if (type < 0) type = capabilities.memory_type(needed, needs.memoryTypeBits);
  if (type < 0)
    fail<DeviceError>("vulkan: {} has no memory that suits a buffer", capabilities.name);

  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  buffer.memory = make(api.allocate_memory, api.free_memory,
                       {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                        static_cast<std::uint32_t>(type)},
                       kDoing);
  check(api.bind_memory(handle, buffer.handle.get(), buffer.memory.get(), 0), kDoing);
  const VkBufferDeviceAddressInfo which{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                        buffer.handle.get()};
  buffer.address = api.buffer_address(handle, &which);
  if ((needed & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) != 0) {
    void* mapped = nullptr;
    check(api.map_memory(handle, buffer.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), kDoing);
    buffer.mapped = static_cast<std::byte*>(mapped);
  }
  return buffer;
}

}  // namespace plait::vulkan

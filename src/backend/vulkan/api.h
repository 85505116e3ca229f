// The Vulkan loader, opened at run time, and plait's instance.
#pragma once

#include <vulkan/vulkan_core.h>

#include <string_view>

#include "os/shared_library.h"

namespace plait::vulkan {

/// Throws DeviceError, or OutOfMemoryError, unless the result is a success.
void check(VkResult result, std::string_view doing);

struct Api {
  /// Opens the loader on first use. Throws DeviceError, as it does in a child of fork.
  static Api& get();
  /// Whether this process is a child of one that had opened the loader.
  static bool is_forked();

  SharedLibrary library;
  VkInstance instance = VK_NULL_HANDLE;

  PLAIT_FUNCTION(create_instance, vkCreateInstance);
  PLAIT_FUNCTION(instance_function, vkGetInstanceProcAddr);
  PLAIT_FUNCTION(physical_devices, vkEnumeratePhysicalDevices);
  PLAIT_FUNCTION(extensions, vkEnumerateDeviceExtensionProperties);
  PLAIT_FUNCTION(properties, vkGetPhysicalDeviceProperties2);
  PLAIT_FUNCTION(features, vkGetPhysicalDeviceFeatures2);
  PLAIT_FUNCTION(memory_properties, vkGetPhysicalDeviceMemoryProperties);
  PLAIT_FUNCTION(queue_families, vkGetPhysicalDeviceQueueFamilyProperties);
  PLAIT_FUNCTION(create_device, vkCreateDevice);
  PLAIT_FUNCTION(destroy_device, vkDestroyDevice);
  PLAIT_FUNCTION(device_queue, vkGetDeviceQueue);

  PLAIT_FUNCTION(create_buffer, vkCreateBuffer);
  PLAIT_FUNCTION(destroy_buffer, vkDestroyBuffer);
  PLAIT_FUNCTION(buffer_needs, vkGetBufferMemoryRequirements);
  PLAIT_FUNCTION(buffer_address, vkGetBufferDeviceAddress);
  PLAIT_FUNCTION(allocate_memory, vkAllocateMemory);
  PLAIT_FUNCTION(free_memory, vkFreeMemory);
  PLAIT_FUNCTION(bind_memory, vkBindBufferMemory);
  PLAIT_FUNCTION(map_memory, vkMapMemory);

  PLAIT_FUNCTION(create_shader, vkCreateShaderModule);
  PLAIT_FUNCTION(destroy_shader, vkDestroyShaderModule);
  PLAIT_FUNCTION(create_set_layout, vkCreateDescriptorSetLayout);
  PLAIT_FUNCTION(destroy_set_layout, vkDestroyDescriptorSetLayout);
  PLAIT_FUNCTION(create_set_pool, vkCreateDescriptorPool);
  PLAIT_FUNCTION(destroy_set_pool, vkDestroyDescriptorPool);
  PLAIT_FUNCTION(allocate_sets, vkAllocateDescriptorSets);
  PLAIT_FUNCTION(update_sets, vkUpdateDescriptorSets);
  PLAIT_FUNCTION(create_layout, vkCreatePipelineLayout);
  PLAIT_FUNCTION(destroy_layout, vkDestroyPipelineLayout);
  PLAIT_FUNCTION(create_cache, vkCreatePipelineCache);
  PLAIT_FUNCTION(destroy_cache, vkDestroyPipelineCache);
  PLAIT_FUNCTION(cache_data, vkGetPipelineCacheData);
  PLAIT_FUNCTION(create_pipelines, vkCreateComputePipelines);
  PLAIT_FUNCTION(destroy_pipeline, vkDestroyPipeline);

  PLAIT_FUNCTION(create_command_pool, vkCreateCommandPool);
  PLAIT_FUNCTION(destroy_command_pool, vkDestroyCommandPool);
  PLAIT_FUNCTION(reset_command_pool, vkResetCommandPool);
  PLAIT_FUNCTION(allocate_commands, vkAllocateCommandBuffers);
  PLAIT_FUNCTION(begin_commands, vkBeginCommandBuffer);
  PLAIT_FUNCTION(end_commands, vkEndCommandBuffer);
  PLAIT_FUNCTION(bind_pipeline, vkCmdBindPipeline);
  PLAIT_FUNCTION(bind_sets, vkCmdBindDescriptorSets);
  PLAIT_FUNCTION(push_constants, vkCmdPushConstants);
  PLAIT_FUNCTION(dispatch, vkCmdDispatch);
  PLAIT_FUNCTION(copy_buffer, vkCmdCopyBuffer);
  PLAIT_FUNCTION(barrier, vkCmdPipelineBarrier);
  PLAIT_FUNCTION(submit, vkQueueSubmit);
  PLAIT_FUNCTION(create_semaphore, vkCreateSemaphore);
  PLAIT_FUNCTION(destroy_semaphore, vkDestroySemaphore);
  PLAIT_FUNCTION(semaphore_value, vkGetSemaphoreCounterValue);
  PLAIT_FUNCTION(wait_for_semaphores, vkWaitSemaphores);

  PLAIT_FUNCTION(create_query_pool, vkCreateQueryPool);
  PLAIT_FUNCTION(destroy_query_pool, vkDestroyQueryPool);
  PLAIT_FUNCTION(reset_queries, vkCmdResetQueryPool);
  PLAIT_FUNCTION(write_timestamp, vkCmdWriteTimestamp);
  PLAIT_FUNCTION(query_results, vkGetQueryPoolResults);
};

}  // namespace plait::vulkan

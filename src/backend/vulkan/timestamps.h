#pragma once

#include "backend/vulkan/logical_device.h"

namespace plait::vulkan {

/// Times one command buffer at a time, by the device's clock. Its queue must have timestamps.
class Timestamps {
 public:
  explicit Timestamps(const LogicalDevice& device);

  void write_start(VkCommandBuffer commands) const;
  void write_end(VkCommandBuffer commands) const;
  /// Between the two, once the device is done with them.
  double seconds() const;

 private:
  const LogicalDevice& device_;
  Owned<VkQueryPool> pool_;
};

}  // namespace plait::vulkan

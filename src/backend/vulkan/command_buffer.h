#pragma once

#include "backend/vulkan/heap.h"
#include "backend/vulkan/pipelines.h"

namespace plait::vulkan {

/// One side of a barrier.
struct Scope {
  VkPipelineStageFlags stages;
  VkAccessFlags accesses;
};

inline constexpr VkPipelineStageFlags kOwnStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
// Naming the accesses spares a driver from flushing caches that plait never uses.
inline constexpr Scope kOwnWrites{kOwnStages,
                                  VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
inline constexpr Scope kOwnWork{
    kOwnStages, kOwnWrites.accesses | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT};
inline constexpr Scope kOwnWorkAndHost{kOwnStages | VK_PIPELINE_STAGE_HOST_BIT,
                                       kOwnWork.accesses | VK_ACCESS_HOST_READ_BIT};

/// Commands, and a uniform buffer for those of their arguments that are too large to push.
class CommandBuffer : Pinned {
 public:
  /// A dispatch may follow as long as no more than `argument_room` has been used.
  CommandBuffer(const LogicalDevice& device, const Pipelines& pipelines,
                std::int64_t argument_room);

  /// The most of that room which a dispatch takes.
  static std::int64_t room_for(std::span<const std::byte> arguments);
  bool is_out_of_room() const { return argument_bytes_ > argument_room_; }

  VkCommandBuffer handle() const { return handle_; }

  /// Drops the earlier commands, which the device must be done with.
  void begin(VkCommandBufferUsageFlags usage);
  void barrier(const Scope& after, const Scope& before) const;
  void dispatch(const Pipeline& pipeline, std::span<const std::byte> arguments,
                std::int64_t first_block, std::int64_t blocks);
  void copy(const Place& to, const Place& from, std::int64_t bytes) const;
  /// The last command is a barrier, to the host as well.
  void end() const;

 private:
  void make_argument_buffer();

  const LogicalDevice& device_;
  const Api& api_ = device_.api;
  const Pipelines& pipelines_;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer handle_ = VK_NULL_HANDLE;

  std::int64_t argument_room_;
  std::int64_t argument_bytes_ = 0;
  Buffer arguments_;  // Made, with its descriptor, when first needed.
  Owned<VkDescriptorPool> set_pool_;
  VkDescriptorSet set_ = VK_NULL_HANDLE;
};

}  // namespace plait::vulkan

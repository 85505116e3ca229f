#include "backend/vulkan/command_buffer.h"

#include <cstring>

#include "base/arithmetic.h"

namespace plait::vulkan {
namespace {

/// No device asks more of an offset into a uniform buffer.
constexpr std::int64_t kArgumentAlignment = 256;

constexpr std::string_view kRecording = "recording commands";

}  // namespace

CommandBuffer::CommandBuffer(const LogicalDevice& device, const Pipelines& pipelines,
                             std::int64_t argument_room)
    : device_(device),
      pipelines_(pipelines),
      pool_(device.make(api_.create_command_pool, api_.destroy_command_pool,
                        {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                         .queueFamilyIndex = device.capabilities.queue_family},
                        kRecording)),
      argument_room_(argument_room) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .commandBufferCount = 1};
  check(api_.allocate_commands(device.handle, &info, &handle_), kRecording);
}

std::int64_t CommandBuffer::room_for(std::span<const std::byte> arguments) {
  return round_up(std::ssize(arguments), kArgumentAlignment);
}

void CommandBuffer::begin(VkCommandBufferUsageFlags usage) {
  check(api_.reset_command_pool(device_.handle, pool_.get(), 0), kRecording);
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = usage};
  check(api_.begin_commands(handle_, &info), kRecording);
  argument_bytes_ = 0;
}

void CommandBuffer::barrier(const Scope& after, const Scope& before) const {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, after.accesses,
                            before.accesses};
  api_.barrier(handle_, after.stages, before.stages, 0, 1, &all, 0, nullptr, 0, nullptr);
}

void CommandBuffer::make_argument_buffer() {
  arguments_ = device_.make_buffer(argument_room_ + kMaxArgumentBytes, kHostMemory,
                                   VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
  set_pool_ = device_.make(api_.create_set_pool, api_.destroy_set_pool,
                           {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size},
                           kRecording);
  VkDescriptorSetLayout layout = pipelines_.set_layout();
  const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                         set_pool_.get(), 1, &layout};
  check(api_.allocate_sets(device_.handle, &info, &set_), kRecording);
  const VkDescriptorBufferInfo range{arguments_.handle.get(), 0, kMaxArgumentBytes};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set_,
                                   .descriptorCount = 1,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
                                   .pBufferInfo = &range};
  api_.update_sets(device_.handle, 1, &write, 0, nullptr);
}

void CommandBuffer::dispatch(const Pipeline& pipeline, std::span<const std::byte> arguments,
                             std::int64_t first_block, std::int64_t blocks) {
  const auto push = [&](std::int64_t offset, std::size_t size, const void* bytes) {
    api_.push_constants(handle_, pipelines_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, offset, size,
                        bytes);
  };
  api_.bind_pipeline(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
  push(0, sizeof first_block, &first_block);
  if (are_pushed(arguments.size(), device_.capabilities)) {
    push(kPushedArgumentsOffset, arguments.size(), arguments.data());
  } else {
    if (set_ == VK_NULL_HANDLE) make_argument_buffer();
    const auto offset = static_cast<std::uint32_t>(argument_bytes_);
    std::memcpy(arguments_.mapped + offset, arguments.data(), arguments.size());
    argument_bytes_ += room_for(arguments);
    api_.bind_sets(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.layout(), 0, 1, &set_, 1,
                   &offset);
  }
  api_.dispatch(handle_, blocks, 1, 1);
}

void CommandBuffer::copy(const Place& to, const Place& from, std::int64_t bytes) const {
  const VkBufferCopy region{static_cast<VkDeviceSize>(from.offset),
                            static_cast<VkDeviceSize>(to.offset), static_cast<VkDeviceSize>(bytes)};
  api_.copy_buffer(handle_, from.buffer->handle.get(), to.buffer->handle.get(), 1, &region);
}

void CommandBuffer::end() const {
  barrier(kOwnWrites, kOwnWorkAndHost);
  check(api_.end_commands(handle_), kRecording);
}

}  // namespace plait::vulkan

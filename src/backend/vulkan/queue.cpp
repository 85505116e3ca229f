#include "backend/vulkan/queue.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "backend/gpu/batching.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::vulkan {
namespace {

/// Of each batch, for arguments that are not pushed. No device asks more than this alignment.
constexpr std::int64_t kArgumentRoom = 4 * kMaxArgumentBytes;
constexpr std::int64_t kArgumentAlignment = 256;

/// How long a wait sleeps before it looks for an interrupt.
constexpr std::uint64_t kWaitNanoseconds = 10'000'000;

constexpr VkPipelineStageFlags kOwnStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
// Naming the accesses spares a driver from flushing caches that plait never uses.
constexpr Scope kOwnWrites{kOwnStages, VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Scope kOwnWork{
    kOwnStages, kOwnWrites.accesses | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT};
constexpr Scope kOwnWorkAndHost{kOwnStages | VK_PIPELINE_STAGE_HOST_BIT,
                                kOwnWork.accesses | VK_ACCESS_HOST_READ_BIT};
constexpr Scope kAnyWork{VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};

constexpr std::string_view kRecording = "recording commands";
constexpr std::string_view kWaiting = "waiting for the device";

}  // namespace

Queue::Queue(const LogicalDevice& device, const Pipelines& pipelines, Heap& heap)
    : device_(device), pipelines_(pipelines), heap_(heap) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  timeline_ = device.make(api_.create_semaphore, api_.destroy_semaphore,
                          {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type}, "making a queue");
}

/// For calls whose failure loses work that has been promised. The queue then refuses all else, so
/// that nothing reads memory which was never written.
void Queue::insist(VkResult result, std::string_view doing) {
  if (result != VK_SUCCESS) failure_ = result;
  check(result, doing);
}

void Queue::check_health() const { check(failure_, "earlier work failed"); }

Queue::Batch Queue::make_batch() const {
  Batch batch{device_.make(api_.create_command_pool, api_.destroy_command_pool,
                           {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                            .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                            .queueFamilyIndex = device_.capabilities.queue_family},
                           kRecording)};
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = batch.pool.get(),
                                         .commandBufferCount = 1};
  check(api_.allocate_commands(device_.handle, &info, &batch.commands), kRecording);
  return batch;
}

VkCommandBuffer Queue::open() {
  check_health();
  if (is_open_) return batches_.back().commands;
  if (batches_.empty() || !is_done(batches_.front().number)) {
    batches_.push_back(make_batch());
  } else {
    batches_.push_back(std::move(batches_.front()));
    batches_.pop_front();
    check(api_.reset_command_pool(device_.handle, batches_.back().pool.get(), 0), kRecording);
  }
  Batch& batch = batches_.back();
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(api_.begin_commands(batch.commands, &info), kRecording);
  batch.number = submitted_ + 1;
  is_open_ = true;
  return batch.commands;
}

void Queue::barrier(const Scope& after, const Scope& before) {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, after.accesses,
                            before.accesses};
  api_.barrier(open(), after.stages, before.stages, 0, 1, &all, 0, nullptr, 0, nullptr);
  ++stretch_;
  must_separate_ = false;
}

void Queue::order(std::span<const Access> accesses) {
  const auto conflicts = [&](const Access& access) {
    return access.usage != nullptr &&
           (access.usage->written == stretch_ || (access.writes && access.usage->read == stretch_));
  };
  if (must_separate_ || std::ranges::any_of(accesses, conflicts)) barrier(kOwnWrites, kOwnWork);
  for (const auto [usage, writes] : accesses) {
    if (usage == nullptr) continue;
    (writes ? usage->written : usage->read) = stretch_;
    usage->batch = submitted_ + 1;
  }
}

void Queue::pass_arguments(std::span<const std::byte> arguments, std::int64_t first_block) {
  Batch& batch = batches_.back();
  const auto push = [&](std::int64_t offset, std::size_t size, const void* bytes) {
    api_.push_constants(batch.commands, pipelines_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, offset,
                        size, bytes);
  };
  push(0, sizeof first_block, &first_block);
  if (are_pushed(arguments.size(), device_.capabilities)) {
    push(kPushedArgumentsOffset, arguments.size(), arguments.data());
    return;
  }
  if (batch.set == VK_NULL_HANDLE) {
    batch.arguments = device_.make_buffer(kArgumentRoom + kMaxArgumentBytes, kHostMemory,
                                          VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
    batch.set_pool = device_.make(
        api_.create_set_pool, api_.destroy_set_pool,
        {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size}, kRecording);
    VkDescriptorSetLayout layout = pipelines_.set_layout();
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           batch.set_pool.get(), 1, &layout};
    check(api_.allocate_sets(device_.handle, &info, &batch.set), kRecording);
    const VkDescriptorBufferInfo range{batch.arguments.handle.get(), 0, kMaxArgumentBytes};
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = batch.set,
                                     .descriptorCount = 1,
                                     .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
                                     .pBufferInfo = &range};
    api_.update_sets(device_.handle, 1, &write, 0, nullptr);
  }
  const auto offset = static_cast<std::uint32_t>(argument_bytes_);
  std::memcpy(batch.arguments.mapped + offset, arguments.data(), arguments.size());
  argument_bytes_ += round_up(std::ssize(arguments), kArgumentAlignment);
  api_.bind_sets(batch.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.layout(), 0, 1,
                 &batch.set, 1, &offset);
}

void Queue::count_command(double operations) {
  operations_ += operations;
  if (++commands_ >= gpu::kMaxCommands || operations_ >= gpu::kPromptOperations ||
      argument_bytes_ > kArgumentRoom) {
    submit();
  }
}

void Queue::dispatch(const Pipeline& pipeline, const gpu::Launch& launch) {
  const Capabilities& capabilities = device_.capabilities;
  const std::int64_t slice = gpu::blocks_at_once(
      launch, capabilities.max_blocks, capabilities.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);

  const std::lock_guard guard(mutex_);
  // This wait cannot be interrupted, so the batches of one long kernel count as one.
  while (kernel_ends_.size() >= gpu::kMaxBatches) {
    if (await(kernel_ends_.front(), kWaitNanoseconds)) kernel_ends_.pop_front();
  }
  accesses_.clear();
  for (const auto [memory, writes] : launch.touches)
    accesses_.push_back({heap_.find(memory).usage, writes});
  for (std::int64_t first = 0; first < launch.blocks; first += slice) {
    // A kernel's slices do not conflict with one another.
    if (first == 0 || !is_open_) order(accesses_);
    VkCommandBuffer commands = open();
    const std::int64_t blocks = std::min(slice, launch.blocks - first);
    api_.bind_pipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
    pass_arguments(launch.arguments, first);
    api_.dispatch(commands, blocks, 1, 1);
    count_command(launch.operations * static_cast<double>(blocks) /
                  static_cast<double>(launch.blocks));
  }
  if (!is_open_) kernel_ends_.push_back(submitted_);
}

std::uint64_t Queue::copy(const Place& to, const Place& from, std::int64_t bytes) {
  const std::lock_guard guard(mutex_);
  VkCommandBuffer commands = open();
  order(std::array{Access{to.usage, true}, Access{from.usage, false}});
  const VkBufferCopy region{static_cast<VkDeviceSize>(from.offset),
                            static_cast<VkDeviceSize>(to.offset), static_cast<VkDeviceSize>(bytes)};
  api_.copy_buffer(commands, from.buffer->handle.get(), to.buffer->handle.get(), 1, &region);
  const std::uint64_t batch = submitted_ + 1;
  count_command(gpu::operations_to_copy(bytes));
  return batch;
}

/// Each batch ends with a barrier, to the host as well.
void Queue::submit() {
  if (!is_open_) return;
  barrier(kOwnWrites, kOwnWorkAndHost);
  const Batch& batch = batches_.back();
  insist(api_.end_commands(batch.commands), kRecording);
  VkSemaphore timeline = timeline_.get();
  const VkTimelineSemaphoreSubmitInfo value{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &batch.number};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &value,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &batch.commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline};
  insist(api_.submit(device_.queue, 1, &info, VK_NULL_HANDLE), "submitting commands");
  submitted_ = batch.number;
  is_open_ = false;
  commands_ = 0;
  operations_ = 0;
  argument_bytes_ = 0;
}

void Queue::separate() {
  const std::lock_guard guard(mutex_);
  must_separate_ = is_open_;
  untracked_batch_ = submitted_ + (is_open_ ? 1 : 0);
}

void Queue::lend(FunctionRef<void()> submit_own) {
  const std::lock_guard guard(mutex_);
  barrier(kAnyWork, kAnyWork);
  submit();
  // This is recorded first, so that it holds even if the borrower throws.
  barrier(kAnyWork, kOwnWorkAndHost);
  untracked_batch_ = submitted_ + 1;
  submit_own();
}

std::uint64_t Queue::last_batch(const Usage& usage) {
  const std::lock_guard guard(mutex_);
  return std::max(usage.batch, untracked_batch_);
}

std::uint64_t Queue::flush() {
  const std::lock_guard guard(mutex_);
  submit();
  return submitted_;
}

bool Queue::is_done(std::uint64_t batch) {
  if (batch <= done_) return true;
  std::uint64_t value = 0;
  insist(api_.semaphore_value(device_.handle, timeline_.get(), &value), kWaiting);
  done_ = value;
  return batch <= value;
}

bool Queue::await(std::uint64_t batch, std::uint64_t nanoseconds) {
  if (batch <= done_) return true;
  VkSemaphore timeline = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline,
                                 .pValues = &batch};
  const VkResult result = api_.wait_for_semaphores(device_.handle, &info, nanoseconds);
  if (result == VK_TIMEOUT) return false;
  insist(result, kWaiting);
  done_ = batch;
  return true;
}

void Queue::wait(std::uint64_t batch) {
  {
    const std::lock_guard guard(mutex_);
    check_health();
    if (batch > submitted_) submit();
  }
  const Interrupt interrupt = Interrupt::current();
  // A software device needs the core more.
  if (!device_.capabilities.limits.is_software) {
    const auto until = std::chrono::steady_clock::now() + gpu::kPollingTime;
    while (!is_done(batch) && std::chrono::steady_clock::now() < until) interrupt.check();
  }
  while (!await(batch, kWaitNanoseconds)) interrupt.check();
}

}  // namespace plait::vulkan

#include "backend/vulkan/queue.h"

#include <algorithm>
#include <utility>

namespace plait::vulkan {
namespace {

/// Of each batch, for arguments that are not pushed.
constexpr std::int64_t kArgumentRoom = 4 * kMaxArgumentBytes;

/// How long a wait sleeps before it looks for an interrupt.
constexpr std::uint64_t kWaitNanoseconds = 10'000'000;

constexpr Scope kAnyWork{VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};

constexpr std::string_view kWaiting = "waiting for the device";

}  // namespace

Queue::Batch::Batch(const LogicalDevice& device, const Pipelines& pipelines)
    : commands(device, pipelines, kArgumentRoom) {}

Queue::Queue(const LogicalDevice& device, const Pipelines& pipelines, Heap& heap)
    : BatchQueue({.max_blocks = device.capabilities.max_blocks,
                  .is_discrete = device.capabilities.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                  .is_software = device.capabilities.limits.is_software}),
      device_(device),
      pipelines_(pipelines),
      heap_(heap) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  timeline_ = device.make(api_.create_semaphore, api_.destroy_semaphore,
                          {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type}, "making a queue");
}

CommandBuffer& Queue::open() {
  if (is_open_) return batches_.back().commands;
  if (batches_.empty() || !is_done(batches_.front().number)) {
    batches_.emplace_back(device_, pipelines_);
  } else {
    batches_.splice(batches_.end(), batches_, batches_.begin());
  }
  Batch& batch = batches_.back();
  batch.commands.begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  if (timing_ != nullptr) timing_->write_start(batch.commands.handle());
  batch.number = submitted() + 1;
  is_open_ = true;
  return batch.commands;
}

/// After each barrier.
void Queue::end_stretch() {
  ++stretch_;
  must_separate_ = false;
}

void Queue::order(std::span<const Access> accesses) {
  const CommandBuffer& commands = open();
  const auto conflicts = [&](const Access& access) {
    return access.usage != nullptr &&
           (access.usage->written == stretch_ || (access.writes && access.usage->read == stretch_));
  };
  if (must_separate_ || std::ranges::any_of(accesses, conflicts)) {
    commands.barrier(kOwnWrites, kOwnWork);
    end_stretch();
  }
  for (const auto [usage, writes] : accesses) {
    if (usage == nullptr) continue;
    (writes ? usage->written : usage->read) = stretch_;
    usage->batch = submitted() + 1;
  }
}

void Queue::dispatch(const Pipeline& pipeline, const gpu::Launch& launch) {
  const Guard guard = lock_for_command();
  accesses_.clear();
  for (const auto [memory, writes] : launch.touches)
    accesses_.push_back({heap_.find(memory).usage, writes});
  dispatch_in_slices(launch, [&](std::int64_t first, std::int64_t blocks) {
    // A kernel's slices do not conflict with one another.
    if (first == 0 || !is_open_) order(accesses_);
    open().dispatch(pipeline, launch.arguments, first, blocks);
  });
}

std::uint64_t Queue::copy(const Place& to, const Place& from, std::int64_t bytes) {
  const Guard guard = lock_for_command();
  order(std::array{Access{to.usage, true}, Access{from.usage, false}});
  open().copy(to, from, bytes);
  const std::uint64_t batch = submitted() + 1;
  count_copy(bytes);
  return batch;
}

void Queue::replay(const CommandBuffer& commands) {
  const Guard guard = lock_for_command();
  submit();
  submit_apart([&] { hand_over(commands); });
  untracked_batch_ = submitted();
}

void Queue::submit_open() {
  const Batch& batch = batches_.back();
  if (timing_ != nullptr) timing_->write_end(batch.commands.handle());
  batch.commands.end();
  end_stretch();
  hand_over(batch.commands);
  is_open_ = false;
  if (timing_ == nullptr) return;
  while (!is_done(batch.number)) sleep(batch.number, {});
  timed_seconds_ += timing_->seconds();
}

/// Gives the seconds since the last call.
double Queue::set_timing(bool is_on) {
  const Guard guard = lock();
  submit();
  if (!timestamps_) timestamps_.emplace(device_);
  timing_ = is_on ? &*timestamps_ : nullptr;
  return std::exchange(timed_seconds_, 0);
}

double Queue::seconds_of(FunctionRef<void()> commands) {
  set_timing(true);
  try {
    commands();
  } catch (...) {
    set_timing(false);
    throw;
  }
  return set_timing(false);
}

void Queue::hand_over(const CommandBuffer& commands) {
  VkCommandBuffer handle = commands.handle();
  VkSemaphore timeline = timeline_.get();
  const std::uint64_t number = submitted() + 1;
  const VkTimelineSemaphoreSubmitInfo value{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &number};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &value,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &handle,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline};
  check(api_.submit(device_.queue, 1, &info, VK_NULL_HANDLE), "submitting commands");
}

void Queue::separate() {
  const Guard guard = lock();
  must_separate_ = is_open_;
  untracked_batch_ = submitted() + (is_open_ ? 1 : 0);
}

void Queue::lend(FunctionRef<void()> submit_own) {
  const Guard guard = lock_for_command();
  open().barrier(kAnyWork, kAnyWork);
  submit();
  // This is recorded first, so that it holds even if the borrower throws.
  open().barrier(kAnyWork, kOwnWorkAndHost);
  untracked_batch_ = submitted() + 1;
  submit_own();
}

std::uint64_t Queue::last_batch(const Usage& usage) {
  const Guard guard = lock();
  return std::max(usage.batch, untracked_batch_);
}

bool Queue::is_done(std::uint64_t batch) {
  if (batch <= done_) return true;
  std::uint64_t value = 0;
  check(api_.semaphore_value(device_.handle, timeline_.get(), &value), kWaiting);
  done_ = value;
  return batch <= value;
}

void Queue::sleep(std::uint64_t batch, std::chrono::nanoseconds /*waited*/) {
  VkSemaphore timeline = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline,
                                 .pValues = &batch};
  const VkResult result = api_.wait_for_semaphores(device_.handle, &info, kWaitNanoseconds);
  if (result != VK_TIMEOUT) check(result, kWaiting);
}

}  // namespace plait::vulkan

// Commands, gathered into batches. Any thread may call.
//
// Each block of memory remembers the stretch between barriers in which it was last read and
// written, so a barrier is recorded only before a command that conflicts with one since the last.
// Batches are numbered from one, and a timeline semaphore counts those that are done.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "backend/vulkan/heap.h"
#include "backend/vulkan/pipelines.h"

namespace plait::vulkan {

/// One side of a barrier.
struct Scope {
  VkPipelineStageFlags stages;
  VkAccessFlags accesses;
};

class Queue : Pinned {
 public:
  Queue(const LogicalDevice& device, const Pipelines& pipelines, Heap& heap);

  void dispatch(const Pipeline& pipeline, const gpu::Launch& launch);
  /// Returns the number of its batch.
  std::uint64_t copy(const Place& to, const Place& from, std::int64_t bytes);

  /// Makes all later commands follow all earlier ones, whatever memory they are known to use.
  void separate();
  /// Gives `submit` the queue to itself, with its work ordered after earlier commands and before
  /// later ones.
  void lend(FunctionRef<void()> submit);

  /// The last batch that may use a block.
  std::uint64_t last_batch(const Usage& usage);
  bool is_done(std::uint64_t batch);
  /// Submits what has been recorded, and returns the number of the last batch.
  std::uint64_t flush();
  /// Holds no lock while it waits. Within an InterruptScope it can be stopped.
  void wait(std::uint64_t batch);

 private:
  struct Batch {
    Owned<VkCommandPool> pool;
    VkCommandBuffer commands = VK_NULL_HANDLE;
    Buffer arguments;  // Made, with its descriptor, when first needed.
    Owned<VkDescriptorPool> set_pool;
    VkDescriptorSet set = VK_NULL_HANDLE;
    std::uint64_t number = 0;
  };

  struct Access {
    Usage* usage;
    bool writes;
  };

  Batch make_batch() const;
  VkCommandBuffer open();
  void barrier(const Scope& after, const Scope& before);
  void order(std::span<const Access> accesses);
  void pass_arguments(std::span<const std::byte> arguments, std::int64_t first_block);
  void count_command(double operations);
  void submit();
  bool await(std::uint64_t batch, std::uint64_t nanoseconds);
  void insist(VkResult result, std::string_view doing);
  void check_health() const;

  const LogicalDevice& device_;
  const Api& api_ = device_.api;
  const Pipelines& pipelines_;
  Heap& heap_;
  Owned<VkSemaphore> timeline_;
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<VkResult> failure_ = VK_SUCCESS;

  std::mutex mutex_;
  std::deque<Batch> batches_;  // Oldest first. The last may be open.
  std::deque<std::uint64_t>
      kernel_ends_;  // The latest batches that were submitted by a kernel's end.
  std::vector<Access> accesses_;
  std::uint64_t submitted_ = 0;
  std::uint64_t untracked_batch_ = 0;  // The last that may use memory which does not remember it.
  std::uint64_t stretch_ = 1;
  bool is_open_ = false;
  bool must_separate_ = false;
  int commands_ = 0;
  double operations_ = 0;
  std::int64_t argument_bytes_ = 0;
};

}  // namespace plait::vulkan

// Each block of memory remembers the stretch between barriers in which it was last read and
// written, so a barrier is recorded only before a command that conflicts with one since the last.
// A timeline semaphore counts the batches that are done.
#pragma once

#include <atomic>
#include <list>

#include "backend/gpu/batch_queue.h"
#include "backend/vulkan/command_buffer.h"
#include "backend/vulkan/timestamps.h"

namespace plait::vulkan {

class Queue final : public gpu::BatchQueue {
 public:
  Queue(const LogicalDevice& device, const Pipelines& pipelines, Heap& heap);

  void dispatch(const Pipeline& pipeline, const gpu::Launch& launch);
  /// Returns the number of its batch.
  std::uint64_t copy(const Place& to, const Place& from, std::int64_t bytes);
  /// Submits finished commands, which may use any memory, as a batch of their own.
  void replay(const CommandBuffer& commands);

  /// Makes all later commands follow all earlier ones, whatever memory they are known to use.
  void separate();
  /// Gives `submit` the queue to itself, with its work ordered after earlier commands and before
  /// later ones.
  void lend(FunctionRef<void()> submit);

  /// The device's time over the batches that `commands` makes, each of which is waited for. So no
  /// gap between them counts. The queue must have timestamps.
  double seconds_of(FunctionRef<void()> commands);

  /// The last batch that may use a block.
  std::uint64_t last_batch(const Usage& usage);
  bool is_done(std::uint64_t batch) override;

 private:
  struct Batch {
    Batch(const LogicalDevice& device, const Pipelines& pipelines);

    CommandBuffer commands;
    std::uint64_t number = 0;
  };

  struct Access {
    Usage* usage;
    bool writes;
  };

  bool is_open() const override { return is_open_; }
  bool is_out_of_room() const override { return batches_.back().commands.is_out_of_room(); }
  void submit_open() override;
  void sleep(std::uint64_t batch, std::chrono::nanoseconds waited) override;

  CommandBuffer& open();
  void end_stretch();
  void order(std::span<const Access> accesses);
  void hand_over(const CommandBuffer& commands);
  double set_timing(bool is_on);

  const LogicalDevice& device_;
  const Api& api_ = device_.api;
  const Pipelines& pipelines_;
  Heap& heap_;
  Owned<VkSemaphore> timeline_;
  std::atomic<std::uint64_t> done_ = 0;

  std::list<Batch> batches_;  // Oldest first. The last may be open.
  std::vector<Access> accesses_;
  std::uint64_t untracked_batch_ = 0;  // The last that may use memory which does not remember it.
  std::uint64_t stretch_ = 1;
  bool is_open_ = false;
  bool must_separate_ = false;

  std::optional<Timestamps> timestamps_;  // Made when first needed.
  const Timestamps* timing_ = nullptr;    // Null unless batches are being timed.
  double timed_seconds_ = 0;
};

}  // namespace plait::vulkan

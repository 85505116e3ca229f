#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "backend/gpu/gpu_backend.h"
#include "base/function_ref.h"

namespace plait::gpu {

/// The queue of a driver whose commands are recorded, and then submitted in batches. Those are
/// numbered from one. Any thread may call.
class BatchQueue : Pinned {
 public:
  struct Hardware {
    std::int64_t max_blocks;  // In one dispatch.
    bool is_discrete;
    bool is_software;
  };

  explicit BatchQueue(const Hardware& hardware) : hardware_(hardware) {}
  virtual ~BatchQueue() = default;

  /// Whether the device can take this much at once. A desktop resets a GPU that spends about two
  /// seconds on one batch, so the bound is half a second on a slow device of its kind.
  bool fits_one_batch(double operations, std::int64_t most_blocks) const;

  /// Submits what has been recorded, and returns the number of the last batch.
  std::uint64_t flush();
  virtual bool is_done(std::uint64_t batch) = 0;
  /// Holds no lock while it waits. Within an InterruptScope it can be stopped.
  void wait(std::uint64_t batch);

 protected:
  using Guard = std::unique_lock<std::mutex>;

  Guard lock() { return Guard(mutex_); }
  /// The same before a command, once few enough batches are in flight. Throws if work has been
  /// lost.
  Guard lock_for_command();

  // The lock must be held for these.
  std::uint64_t submitted() const { return submitted_; }
  /// Has `record` dispatch the launch, cut up if need be, and counts those commands.
  void dispatch_in_slices(const Launch& launch,
                          FunctionRef<void(std::int64_t first, std::int64_t blocks)> record);
  /// After each other command. It may submit the batch.
  void count_copy(std::int64_t bytes);
  /// Submits the open batch, if there is one.
  void submit();
  /// Has `hand_over` submit the next batch, whose failure loses no other work. None may be open.
  void submit_apart(FunctionRef<void()> hand_over);

 private:
  virtual bool is_open() const = 0;
  /// Whether the open batch has no room for another kernel's arguments.
  virtual bool is_out_of_room() const = 0;
  virtual void submit_open() = 0;
  /// Gives up the core for a while, and returns no later than it takes to notice Ctrl-C.
  virtual void sleep(std::uint64_t batch, std::chrono::nanoseconds waited) = 0;

  double most_operations() const { return hardware_.is_discrete ? 0x1p38 : 0x1p34; }
  void count_command(double operations);
  void check_health() const;

  Hardware hardware_;
  std::mutex mutex_;
  std::uint64_t submitted_ = 0;
  std::deque<std::uint64_t> in_flight_;  // The latest batches, oldest first.
  int commands_ = 0;                     // In the open batch.
  double operations_ = 0;
  std::optional<std::string> failure_;
};

}  // namespace plait::gpu

#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "base/arithmetic.h"
#include "base/immortal.h"

namespace plait::gpu {

/// Copies between ordinary host memory and a device through a ring of buffers that both can reach:
/// the host fills or drains one while the device copies another. Any thread may call. A driver
/// derives from it, and owns the buffers.
class Staging : Pinned {
 public:
  Staging() = default;
  virtual ~Staging() = default;

  /// Returns once `from` may be reused.
  void upload(std::byte* to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const std::byte* from);

 protected:
  /// Larger slots cost less in calls, and more in the first and last, which overlap nothing.
  static constexpr std::int64_t kSlotBytes = 8 * kMiB;
  static constexpr int kSlots = 3;

 private:
  /// Puts the bytes `offset` into the slot, and queues their copy to the device.
  virtual void send(int slot, std::int64_t offset, std::byte* to,
                    std::span<const std::byte> from) = 0;
  /// Queues a copy from the device to the slot's start.
  virtual void request(int slot, const std::byte* from, std::int64_t bytes) = 0;
  /// Takes out what was requested, once that has been waited for.
  virtual void receive(int slot, std::span<std::byte> to) = 0;
  /// For the slot's last copy, if it has had any.
  virtual void wait(int slot) = 0;

  std::mutex mutex_;
  int current_ = 0;  // Small uploads follow one another in a slot, and so wait for nothing.
  std::int64_t used_ = 0;
};

}  // namespace plait::gpu

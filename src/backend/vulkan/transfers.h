// Copies between ordinary host memory and a device. Where the two share memory the host copies
// directly. Elsewhere it fills or drains one of a ring of buffers while the device copies another.
#pragma once

#include <array>
#include <mutex>
#include <span>

#include "backend/vulkan/queue.h"

namespace plait::vulkan {

class Transfers : Pinned {
 public:
  Transfers(const LogicalDevice& device, Queue& queue) : device_(device), queue_(queue) {}

  void upload(const Place& to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const Place& from);

 private:
  static constexpr int kSlots = 3;

  struct Slot {
    Buffer buffer;
    std::uint64_t batch = 0;  // The last that uses it.
  };

  /// Room in the current slot, or else in the next once the device is done with that.
  Place reserve(std::int64_t bytes);

  const LogicalDevice& device_;
  Queue& queue_;
  std::mutex mutex_;
  std::array<Slot, kSlots> slots_;
  int current_ = 0;
  std::int64_t used_ = 0;
};

}  // namespace plait::vulkan

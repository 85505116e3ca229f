#pragma once

#include <array>

#include "backend/gpu/staging.h"
#include "backend/vulkan/queue.h"

namespace plait::vulkan {

/// Copies between ordinary host memory and a device: directly where the two share memory, and
/// elsewhere through the ring.
class Transfers final : gpu::Staging {
 public:
  Transfers(const LogicalDevice& device, Heap& heap, Queue& queue)
      : device_(device), heap_(heap), queue_(queue) {}

  void copy_in(std::byte* to, std::span<const std::byte> from);
  void copy_out(std::span<std::byte> to, const std::byte* from);

 private:
  struct Slot {
    Buffer buffer;
    std::uint64_t batch = 0;  // The last that uses it.
  };

  Place start_of(int slot);

  void send(int slot, std::int64_t offset, std::byte* to, std::span<const std::byte> from) override;
  void request(int slot, const std::byte* from, std::int64_t bytes) override;
  void receive(int slot, std::span<std::byte> to) override;
  void wait(int slot) override { queue_.wait(slots_[slot].batch); }

  const LogicalDevice& device_;
  Heap& heap_;
  Queue& queue_;
  std::array<Slot, kSlots> slots_;
};

}  // namespace plait::vulkan

#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "backend/gpu/staging.h"
#include "backend/webgpu/queue.h"

namespace plait::webgpu {

/// The device moves only whole words: an upload begins at a word's start, and clears the rest of
/// its last. wgpu stages uploads itself, so the ring only bounds how many are under way.
class Transfers final : public gpu::Staging {
 public:
  Transfers(const LogicalDevice& device, Queue& queue) : device_(device), queue_(queue) {}

 private:
  /// Zero until wgpu has answered. Its callback holds a reference, since a wait may be given up.
  using MapStatus = std::shared_ptr<std::atomic<int>>;

  struct Slot {
    Owned<WGPUBuffer> buffer{nullptr, nullptr};
    std::int64_t bytes = 0;
    std::uint64_t batch = 0;   // The last that uses it.
    std::int64_t skipped = 0;  // Of the first word that was requested.
    MapStatus status;          // Null unless the buffer is mapped, or about to be.
  };

  void send(int slot, std::int64_t offset, std::byte* to, std::span<const std::byte> from) override;
  void request(int slot, const std::byte* from, std::int64_t bytes) override;
  void receive(int slot, std::span<std::byte> to) override;
  void wait(int slot) override { queue_.wait(slots_[slot].batch); }

  const LogicalDevice& device_;
  Queue& queue_;
  std::array<Slot, kSlots> slots_;
};

}  // namespace plait::webgpu

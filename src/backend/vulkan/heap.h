// Tensors' memory. Drivers are slow to allocate and may allow only 4,096 allocations, so small
// blocks are cut from large buffers. A kernel::Memory is a block's device address.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "backend/vulkan/logical_device.h"
#include "base/function_ref.h"
#include "kernel/program.h"

namespace plait::vulkan {

/// When a block was last used. The Queue keeps these, under its own lock.
struct Usage {
  std::uint64_t read = 0;  // In stretches between barriers.
  std::uint64_t written = 0;
  std::uint64_t batch = 0;
};

/// A place in a buffer.
struct Place {
  const Buffer* buffer = nullptr;
  std::int64_t offset = 0;
  Usage* usage = nullptr;  // Null outside the heap.

  Place operator+(std::int64_t bytes) const { return {buffer, offset + bytes, usage}; }
  std::byte* mapped() const {
    return buffer->mapped == nullptr ? nullptr : buffer->mapped + offset;
  }
};

class Heap : Pinned {
 public:
  explicit Heap(const LogicalDevice& device) : device_(device) {}

  /// Null if there is no room.
  kernel::Memory allocate(std::int64_t bytes);
  /// Calls `wait` before it gives a buffer back to the driver.
  void free(kernel::Memory memory, FunctionRef<void()> wait);

  /// Of any address within a block. It has no buffer if the address is not the heap's.
  Place find(const void* address);

 private:
  using Gaps = std::map<std::int64_t, std::int64_t>;  // Their sizes, by offset.

  struct Chunk {
    Buffer buffer;
    std::int64_t bytes;
    Gaps gaps;  // None touches another.
  };

  struct Block {
    std::list<Chunk>::iterator chunk;
    std::int64_t bytes;
    Gaps::node_type gap;  // What it will leave, made beforehand so that freeing cannot fail.
    Usage usage;
  };

  kernel::Memory cut(std::list<Chunk>::iterator chunk, std::int64_t bytes);

  const LogicalDevice& device_;
  std::mutex mutex_;
  std::list<Chunk> chunks_;
  std::map<VkDeviceAddress, Block> blocks_;
  std::int64_t reserved_ = 0;
};

}  // namespace plait::vulkan

#include "backend/vulkan/heap.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "plait/error.h"

namespace plait::vulkan {
namespace {

/// A block of over half of this has a buffer to itself, and so goes back to the driver when freed.
constexpr std::int64_t kChunkBytes = 64 * kMiB;

/// No device asks more of a buffer's offset in a descriptor.
constexpr std::int64_t kAlignment = 256;

}  // namespace

/// From the first gap that is large enough. Null if there is none.
kernel::Memory Heap::cut(std::list<Chunk>::iterator chunk, std::int64_t bytes) {
  const auto gap =
      std::ranges::find_if(chunk->gaps, [&](const auto& each) { return each.second >= bytes; });
  if (gap == chunk->gaps.end()) return nullptr;
  const auto [offset, size] = *gap;
  blocks_.emplace(chunk->buffer.address + offset,
                  Block{chunk, bytes, Gaps{{offset, bytes}}.extract(offset)});
  Gaps::node_type rest = chunk->gaps.extract(gap);
  rest.key() += bytes;
  rest.mapped() -= bytes;
  if (size > bytes) chunk->gaps.insert(std::move(rest));
  return std::bit_cast<kernel::Memory>(chunk->buffer.address + offset);
}

kernel::Memory Heap::allocate(std::int64_t bytes) {
  bytes = round_up(bytes, kAlignment);
  const std::lock_guard guard(mutex_);
  const bool shares = 2 * bytes <= kChunkBytes;
  for (auto chunk = chunks_.begin(); shares && chunk != chunks_.end(); ++chunk) {
    if (const kernel::Memory memory = cut(chunk, bytes)) return memory;
  }
  // Some drivers would hand out more than they have, and fail later.
  const std::int64_t room = device_.capabilities.memory - reserved_;
  const std::int64_t size = shares && kChunkBytes <= room ? kChunkBytes : bytes;
  if (size > room) return nullptr;
  std::list<Chunk> fresh;
  try {
    fresh.push_back(
        {device_.make_buffer(size, device_.capabilities.tensor_memory), size, {{0, size}}});
  } catch (const OutOfMemoryError&) {
    return nullptr;
  }
  const kernel::Memory memory = cut(fresh.begin(), bytes);
  chunks_.splice(chunks_.end(), fresh);
  reserved_ += size;
  return memory;
}

void Heap::free(kernel::Memory memory, FunctionRef<void()> wait) {
  std::list<Chunk> emptied;
  {
    const std::lock_guard guard(mutex_);
    auto entry = blocks_.extract(std::bit_cast<VkDeviceAddress>(memory));
    const auto chunk = entry.mapped().chunk;
    const auto offset = static_cast<std::int64_t>(entry.key() - chunk->buffer.address);
    auto gap = chunk->gaps.insert(std::move(entry.mapped().gap)).position;
    if (gap != chunk->gaps.begin() && std::prev(gap)->first + std::prev(gap)->second == offset)
      --gap;
    for (auto next = std::next(gap);
         next != chunk->gaps.end() && next->first == gap->first + gap->second;) {
      gap->second += next->second;
      next = chunk->gaps.erase(next);
    }
    if (gap->second < chunk->bytes) return;
    reserved_ -= chunk->bytes;
    emptied.splice(emptied.end(), chunks_, chunk);
  }
  wait();
}

Place Heap::find(const void* address) {
  const std::lock_guard guard(mutex_);
  const auto wanted = std::bit_cast<VkDeviceAddress>(address);
  const auto after = blocks_.upper_bound(wanted);
  if (after == blocks_.begin()) return {};
  auto& [start, block] = *std::prev(after);
  if (wanted >= start + block.bytes) return {};
  const Buffer& buffer = block.chunk->buffer;
  return {&buffer, static_cast<std::int64_t>(wanted - buffer.address), &block.usage};
}

}  // namespace plait::vulkan

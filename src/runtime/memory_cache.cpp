#include "runtime/memory_cache.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <new>

#include "base/arithmetic.h"

namespace plait::runtime {
namespace {

constexpr std::int64_t kSmallestBlock = 256;

/// Sizes between one power of two and the next. More waste less memory, and match less often.
constexpr std::int64_t kSizesPerDoubling = 8;

}  // namespace

std::int64_t MemoryCache::block_size(std::int64_t bytes) const {
  const auto floor = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  const std::int64_t step = std::max(kSmallestBlock, floor / kSizesPerDoubling);
  return std::min((bytes + step - 1) & -step, properties_.max_allocation);
}

MemoryCache::Heap& MemoryCache::heap_of(std::int64_t size) {
  const auto index = static_cast<std::size_t>(size / kSmallestBlock);
  if (index >= small_heaps_.size() || size % kSmallestBlock != 0) return blocks_[size];
  if (small_heaps_[index] == nullptr) small_heaps_[index] = &blocks_[size];
  return *small_heaps_[index];
}

kernel::Memory MemoryCache::take(std::int64_t bytes) {
  if (bytes > properties_.memory) return nullptr;
  const std::int64_t size = block_size(bytes);
  if (Heap& blocks = heap_of(size); !blocks.empty()) {
    std::ranges::pop_heap(blocks, std::greater(), &Block::memory);
    const kernel::Memory memory = blocks.back().memory;
    blocks.pop_back();
    size_ -= size;
    return memory;
  }
  if (const kernel::Memory memory = backend_.allocate(size)) return memory;
  shrink_to(0);
  return backend_.allocate(size);
}

void MemoryCache::give(kernel::Memory memory, std::int64_t bytes) noexcept {
  const std::int64_t size = block_size(bytes);
  if (size <= limit_) {
    if (size_ > limit_ - size) shrink_to(limit_ - size);
    try {
      Heap& blocks = heap_of(size);
      blocks.push_back({memory, ++clock_});
      std::ranges::push_heap(blocks, std::greater(), &Block::memory);
      size_ += size;
      return;
    } catch (const std::bad_alloc&) {
      shrink_to(0);
    }
  }
  backend_.free(memory, size);
}

void MemoryCache::set_limit(std::int64_t bytes) {
  limit_ = bytes;
  shrink_to(bytes);
}

void MemoryCache::shrink_to(std::int64_t bytes) noexcept {
  const auto age = [](const auto& entry) {
    return entry.second.empty() ? std::numeric_limits<std::int64_t>::max()
                                : entry.second.back().freed_at;
  };
  while (size_ > bytes) {
    auto& [size, blocks] = *std::ranges::min_element(blocks_, {}, age);
    const std::int64_t count = std::min(std::ssize(blocks), ceil_div(size_ - bytes, size));
    for (const Block& block : std::span(blocks).last(count)) backend_.free(block.memory, size);
    blocks.resize(blocks.size() - count);
    size_ -= count * size;
  }
}

}  // namespace plait::runtime

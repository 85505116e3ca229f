#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "kernel/backend.h"

namespace plait::runtime {

/// Keeps freed blocks for reuse, since fresh ones cost page faults or a trip to the driver. A
/// device runs its work in order, so a block may be reused while queued kernels still read it.
/// The lowest address goes first, so that a loop's turns come to use the same ones.
class MemoryCache : Pinned {
 public:
  explicit MemoryCache(kernel::Backend& backend)
      : backend_(backend), properties_(backend.properties()), limit_(properties_.memory / 4) {}
  ~MemoryCache() { shrink_to(0); }

  /// Null if there is no room, even with the cache emptied.
  kernel::Memory take(std::int64_t bytes);
  void give(kernel::Memory memory, std::int64_t bytes) noexcept;

  std::int64_t size() const { return size_; }
  void set_limit(std::int64_t bytes);

  /// Frees blocks, from the sizes whose spare ones have gone unused longest.
  void shrink_to(std::int64_t bytes) noexcept;

 private:
  struct Block {
    kernel::Memory memory;
    std::int64_t freed_at;
  };

  using Heap = std::vector<Block>;

  std::int64_t block_size(std::int64_t bytes) const;
  Heap& heap_of(std::int64_t size);

  kernel::Backend& backend_;
  const kernel::Properties& properties_;
  std::unordered_map<std::int64_t, Heap> blocks_;  // For each size.
  std::array<Heap*, 64> small_heaps_{};            // Those of the least sizes, found by no hash.
  std::int64_t size_ = 0;
  std::int64_t limit_;
  std::int64_t clock_ = 0;
};

}  // namespace plait::runtime

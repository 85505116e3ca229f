#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace plait::os {

/// Aligned to a cache line, and backed by huge pages if it is large. Null if there is no room.
void* allocate(std::int64_t bytes);
void deallocate(void* memory, std::int64_t bytes);

/// Gives the system the pages of small blocks that have been freed, which the heap would keep.
void trim_heap();

struct Unmap {
  std::int64_t bytes;
  void operator()(std::byte* pages) const;
};
using Pages = std::unique_ptr<std::byte, Unmap>;

/// Whole pages that may be read and written, and take no memory until they are. Null if there is no
/// room.
Pages map_pages(std::int64_t bytes);

enum class Grant : std::uint8_t { given, no_room, forbidden };

/// Afterwards they can no longer be written.
Grant make_executable(const Pages& pages);

}  // namespace plait::os

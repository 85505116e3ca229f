#include "os/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <new>

#include "base/arithmetic.h"

namespace plait::os {
namespace {

constexpr std::int64_t kHugePage = 2 * kMiB;
constexpr std::align_val_t kCacheLine{64};

/// Large blocks begin at different places in their first page, or the same element of each would
/// compete for one cache set.
constexpr std::int64_t kStagger = 9 * kKiB + 256;
constexpr std::int64_t kStaggerRange = 128 * kKiB;

}  // namespace

void* allocate(std::int64_t bytes) {
  if (bytes < kHugePage) return ::operator new(bytes, kCacheLine, std::nothrow);
  // Huge pages need an aligned range, so map one more and give back the ends.
  const std::int64_t length = round_up(bytes + kStaggerRange, kHugePage);
  std::byte* mapped = map_pages(length + kHugePage).release();
  if (mapped == nullptr) return nullptr;
  const std::int64_t lead = -reinterpret_cast<std::intptr_t>(mapped) & (kHugePage - 1);
  std::byte* start = mapped + lead;
  if (lead > 0) ::munmap(mapped, lead);
  ::munmap(start + length, kHugePage - lead);
  ::madvise(start, bytes + kStaggerRange, MADV_HUGEPAGE);
  static std::atomic<std::int64_t> count = 0;
  return start + count++ * kStagger % kStaggerRange;
}

void deallocate(void* memory, std::int64_t bytes) {
  if (bytes < kHugePage) {
    ::operator delete(memory, kCacheLine);
  } else {
    const std::int64_t stagger = reinterpret_cast<std::intptr_t>(memory) % kHugePage;
    ::munmap(static_cast<std::byte*>(memory) - stagger, round_up(bytes + kStaggerRange, kHugePage));
  }
}

void trim_heap() { ::malloc_trim(0); }

void Unmap::operator()(std::byte* pages) const { ::munmap(pages, bytes); }

Pages map_pages(std::int64_t bytes) {
  bytes = round_up(bytes, ::sysconf(_SC_PAGESIZE));
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return {pages == MAP_FAILED ? nullptr : static_cast<std::byte*>(pages), {bytes}};
}

Grant make_executable(const Pages& pages) {
  if (::mprotect(pages.get(), pages.get_deleter().bytes, PROT_READ | PROT_EXEC) == 0)
    return Grant::given;
  return errno == ENOMEM ? Grant::no_room : Grant::forbidden;
}

}  // namespace plait::os

#include "backend/cpu/host.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <new>
#include <thread>
#include <vector>

#include "base/arithmetic.h"

namespace plait::cpu {
namespace {

constexpr std::int64_t kHugePage = 2 * kMiB;
constexpr std::align_val_t kCacheLine{64};

/// Large blocks begin at different places in their first page, or the same element of each would
/// compete for one cache set.
constexpr std::int64_t kStagger = 9 * kKiB + 256;
constexpr std::int64_t kStaggerRange = 128 * kKiB;

/// The folders whose limits bind this process: its cgroup's and each ancestor's.
std::vector<std::filesystem::path> cgroup_folders() {
  std::vector<std::filesystem::path> folders{"/sys/fs/cgroup"};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const auto& part : std::filesystem::path(line.substr(4))) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

/// Zero or less if the file is absent or sets no limit.
std::int64_t read_number(const std::filesystem::path& path) {
  std::int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

}  // namespace

int usable_cores() {
  cpu_set_t allowed;
  std::int64_t cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  const auto limit = [&](std::int64_t quota, std::int64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  };
  for (const auto& folder : cgroup_folders()) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    std::ifstream(folder / "cpu.max") >> quota >> period;
    limit(quota, period);
  }
  limit(read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
        read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  return static_cast<int>(std::max<std::int64_t>(cores, 1));
}

std::int64_t usable_memory() {
  std::int64_t bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  const auto limit = [&](const std::filesystem::path& path) {
    if (const std::int64_t most = read_number(path); most > 0) bytes = std::min(bytes, most);
  };
  for (const auto& folder : cgroup_folders()) limit(folder / "memory.max");
  limit("/sys/fs/cgroup/memory/memory.limit_in_bytes");
  return bytes;
}

std::int64_t l2_bytes() {
  static const std::int64_t bytes = [] {
#ifdef _SC_LEVEL2_CACHE_SIZE
    if (const std::int64_t size = ::sysconf(_SC_LEVEL2_CACHE_SIZE); size > 0) return size;
#endif
    return 512 * kKiB;
  }();
  return bytes;
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

void* allocate_host(std::int64_t bytes) {
  if (bytes < kHugePage) return ::operator new(bytes, kCacheLine, std::nothrow);
  // Huge pages need an aligned range, so map one more and give back the ends.
  const std::int64_t length = round_up(bytes + kStaggerRange, kHugePage);
  void* mapped = ::mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const std::int64_t lead = -reinterpret_cast<std::intptr_t>(mapped) & (kHugePage - 1);
  std::byte* start = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) ::munmap(mapped, lead);
  ::munmap(start + length, kHugePage - lead);
  ::madvise(start, bytes + kStaggerRange, MADV_HUGEPAGE);
  static std::atomic<std::int64_t> count = 0;
  return start + count++ * kStagger % kStaggerRange;
}

void free_host(void* memory, std::int64_t bytes) {
  if (bytes < kHugePage) {
    ::operator delete(memory, kCacheLine);
  } else {
    const std::int64_t stagger = reinterpret_cast<std::intptr_t>(memory) % kHugePage;
    ::munmap(static_cast<std::byte*>(memory) - stagger, round_up(bytes + kStaggerRange, kHugePage));
  }
}

}  // namespace plait::cpu

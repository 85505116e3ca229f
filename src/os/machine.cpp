#include "os/machine.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "base/arithmetic.h"

namespace plait::os {
namespace {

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

CoreSet allowed_cores() {
  cpu_set_t allowed;
  const bool is_known = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const std::size_t count = is_known ? CPU_SETSIZE : std::thread::hardware_concurrency();
  CoreSet cores;
  for (std::size_t core = 0; core < std::min(count, cores.size()); ++core)
    cores[core] = !is_known || CPU_ISSET(core, &allowed);
  return cores;
}

int usable_cores() {
  std::int64_t cores = allowed_cores().count();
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

bool request_matrix_tiles() {
#ifdef SYS_arch_prctl
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace plait::os

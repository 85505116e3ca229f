#include "plait/settings.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "backend/gpu/disk_cache.h"
#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/fail.h"
#include "os/machine.h"
#include "os/process.h"
#include "runtime/registry.h"
#include "runtime/shares.h"
#include "runtime/watching.h"

namespace plait {
namespace {

/// A value for a scope of one thread, else for the process, else whatever `initial` gives.
template <class T, T initial()>
struct Setting {
  static inline thread_local std::optional<T> scoped;
  static inline std::atomic<bool> is_chosen = false;
  static inline std::atomic<T> chosen = std::bit_cast<T>(std::array<std::byte, sizeof(T)>{});

  static T get() {
    if (scoped) return *scoped;
    if (is_chosen) return chosen;
    static const T fallback = initial();
    return fallback;
  }

  static void set(T value) {
    chosen = value;
    is_chosen = true;
  }
};

Device present(Device device) { return runtime::context_of(device).device(); }

void make_cpu_the_default();

/// A GPU that has been opened does not survive fork, so a child, such as a worker that loads data,
/// makes its tensors on the CPU.
Device until_fork(Device device) {
  [[maybe_unused]] static const bool registered = os::on_fork({.in_child = make_cpu_the_default});
  return device;
}

Device named_or_best_device() {
  if (const auto name = environment("PLAIT_DEVICE")) {
    try {
      return present(*name);
    } catch (const DeviceError& error) {
      fail<DeviceError>("PLAIT_DEVICE: {}", error.what());
    }
  }
  return runtime::best_device();
}

Device initial_device() { return until_fork(named_or_best_device()); }

DType checked_float(std::string_view name, DType dtype) {
  if (!is_real_floating(dtype))
    fail<DTypeError>("{}: {} is not a real floating dtype", name, dtype);
  return dtype;
}

DType initial_float() {
  const std::string name = environment("PLAIT_DEFAULT_FLOAT").value_or("float32");
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) return checked_float("PLAIT_DEFAULT_FLOAT", dtype);
  }
  fail<DTypeError>("PLAIT_DEFAULT_FLOAT: there is no dtype named '{}'", name);
}

bool initial_fusion() {
  const std::string value = environment("PLAIT_FUSION").value_or("1");
  if (value != "0" && value != "1") fail<ValueError>("PLAIT_FUSION: '{}' is not 0 or 1", value);
  return value == "1";
}

using DefaultDevice = Setting<Device, initial_device>;
using DefaultFloat = Setting<DType, initial_float>;
using Fusion = Setting<bool, initial_fusion>;

void make_cpu_the_default() { DefaultDevice::set("cpu"); }

std::atomic<int> local_rank = 0;
std::atomic<int> local_ranks = 1;
std::atomic<bool> are_threads_chosen = false;

Device device_of_local_rank() {
  const Device first = initial_device();
  if (environment("PLAIT_DEVICE").value_or("").find(':') != std::string::npos) return first;
  const std::vector<Device> all = runtime::devices_like(first);
  return all[local_rank % all.size()];
}

}  // namespace

void runtime::take_share(const Share& share) {
  local_rank = share.rank;
  local_ranks = share.ranks;
  if (are_threads_chosen || environment("PLAIT_NUM_THREADS")) return;
  // Where a cgroup's quota is the limit, the ranks have it between them.
  const int usable = os::usable_cores();
  const int most = usable < share.allowed_cores ? usable / share.ranks : cpu::kMaxThreads;
  cpu::set_thread_count(std::max(std::min(share.own_cores, most), 1));
}

int runtime::ranks_sharing(Device device) {
  if (local_ranks == 1) return 1;
  return static_cast<int>(ceil_div(local_ranks, std::ssize(devices_like(device))));
}

Device default_device() {
  if (local_rank == 0 || DefaultDevice::scoped || DefaultDevice::is_chosen)
    return DefaultDevice::get();
  static const Device own = device_of_local_rank();
  return own;
}

void set_default_device(Device device) { DefaultDevice::set(until_fork(present(device))); }

DeviceScope::DeviceScope(Device device)
    : outer_(std::exchange(DefaultDevice::scoped, present(device))) {}
DeviceScope::~DeviceScope() { DefaultDevice::scoped = outer_; }

DType default_float() { return DefaultFloat::get(); }
void set_default_float(DType dtype) {
  DefaultFloat::set(checked_float("set_default_float", dtype));
}

FloatScope::FloatScope(DType dtype)
    : outer_(std::exchange(DefaultFloat::scoped, checked_float("FloatScope", dtype))) {}
FloatScope::~FloatScope() { DefaultFloat::scoped = outer_; }

int num_threads() { return cpu::thread_count(); }

void set_num_threads(int count) {
  if (count < 1 || count > cpu::kMaxThreads) {
    fail<ValueError>("set_num_threads: {} is not from 1 to {}", count, cpu::kMaxThreads);
  }
  cpu::set_thread_count(count);
  are_threads_chosen = true;
}

bool fusion_enabled() { return Fusion::get() && !runtime::is_detecting(); }
void set_fusion_enabled(bool enabled) { Fusion::set(enabled); }

std::string cache_dir() { return gpu::cache_folder().string(); }
void set_cache_dir(std::string folder) { gpu::set_cache_folder(std::move(folder)); }

}  // namespace plait

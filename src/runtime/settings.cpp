#include "plait/settings.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "backend/cpu/thread_pool.h"
#include "backend/gpu/disk_cache.h"
#include "base/environment.h"
#include "base/fail.h"
#include "runtime/registry.h"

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

Device initial_device() {
  if (const auto name = environment("PLAIT_DEVICE")) {
    try {
      return present(*name);
    } catch (const DeviceError& error) {
      fail<DeviceError>("PLAIT_DEVICE: {}", error.what());
    }
  }
  return runtime::best_device();
}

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

}  // namespace

Device default_device() { return DefaultDevice::get(); }
void set_default_device(Device device) { DefaultDevice::set(present(device)); }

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
}

bool fusion_enabled() { return Fusion::get(); }
void set_fusion_enabled(bool enabled) { Fusion::set(enabled); }

std::string cache_dir() { return gpu::cache_folder().string(); }
void set_cache_dir(std::string folder) { gpu::set_cache_folder(std::move(folder)); }

}  // namespace plait

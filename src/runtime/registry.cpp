#include "runtime/registry.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ostream>

#include "backend/cpu/cpu_backend.h"
#include "backend/rocm/rocm_backend.h"
#include "base/fail.h"
#if PLAIT_WITH_CUDA
#include "backend/cuda/cuda_backend.h"
#endif
#if PLAIT_WITH_VULKAN
#include "backend/vulkan/vulkan_backend.h"
#endif
#if PLAIT_WITH_WEBGPU
#include "backend/webgpu/webgpu_backend.h"
#endif

namespace plait {
namespace {

using runtime::Context;

struct BackendEntry {
  std::string_view name;
  int (*count_devices)();  // Throws DeviceError, with the reason, rather than return zero.
  std::unique_ptr<kernel::Backend> (*open)(int index);
  std::string_view caveat = {};  // One that all its devices have, known without starting it.
};

constexpr std::array<BackendEntry, DeviceSlot::kBackends> kBackends{{
    {"cpu", [] { return 1; }, [](int /*index*/) { return cpu::make_backend(); }},
#if PLAIT_WITH_CUDA
    {"cuda", cuda::count_devices, cuda::make_backend},
#else
    {"cuda", []() -> int { throw DeviceError("plait was built without a CUDA toolkit's headers"); },
     nullptr},
#endif
#if PLAIT_WITH_VULKAN
    {"vulkan", vulkan::count_devices, vulkan::make_backend},
#else
    {"vulkan",
     []() -> int { throw DeviceError("plait was built without Vulkan's headers or glslang"); },
     nullptr},
#endif
    {"rocm", rocm::count_devices, rocm::make_backend, rocm::kCaveat},
#if PLAIT_WITH_WEBGPU
    {"webgpu", webgpu::count_devices, webgpu::make_backend},
#else
    {"webgpu", []() -> int { throw DeviceError("plait was built without wgpu-native's headers"); },
     nullptr},
#endif
}};

std::vector<Device> devices_of(const BackendEntry& backend) {
  std::vector<Device> found;
  try {
    const int count = std::min(backend.count_devices(), DeviceSlot::kDevicesPerBackend);
    for (int index = 0; index < count; ++index)
      found.emplace_back(text("{}:{}", backend.name, index));
  } catch (const DeviceError&) {
    return {};
  }
  return found;
}

class Registry : Pinned {
 public:
  static Registry& instance() {
    static const Immortal<Registry> registry;
    return *registry;
  }

  Registry() {
    // A child of fork must not inherit a lock that another thread holds.
    ::pthread_atfork([] { instance().lock_all(); }, [] { instance().unlock_all(); },
                     [] { instance().unlock_all(); });
  }

  Context& context_of(Device device) {
    std::atomic<Context*>& slot = slots_[DeviceSlot::of(device)];
    if (Context* context = slot.load(std::memory_order_acquire)) return *context;
    const std::lock_guard guard(mutex_);
    if (slot == nullptr) {
      opened_.push_back(std::make_unique<Context>(device, open(device)));
      slot = opened_.back().get();
    }
    return *slot;
  }

  /// A device that has failed is reported once, so that it does not stand in the way of the others.
  void synchronize() {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      Context* context = slots_[i].load(std::memory_order_acquire);
      if (context == nullptr) continue;
      try {
        context->backend().synchronize();
        has_reported_[i] = false;
      } catch (const DeviceError&) {
        if (!has_reported_[i].exchange(true)) throw;
      }
    }
  }

 private:
  static std::unique_ptr<kernel::Backend> open(Device device) {
    const BackendEntry& backend = kBackends[DeviceSlot::backend_of(device)];
    try {
      const int count = backend.count_devices();
      if (device.index() >= count) {
        fail<DeviceError>("the last {} device is number {}", backend.name, count - 1);
      }
      return backend.open(device.index());
    } catch (const DeviceError& error) {
      fail<DeviceError>("device: {} is not available: {}", device, error.what());
    }
  }

  void lock_all() {
    mutex_.lock();
    for (const auto& context : opened_) context->lock();
  }

  void unlock_all() {
    for (const auto& context : opened_) context->unlock();
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<Context>> opened_;
  std::array<std::atomic<Context*>, DeviceSlot::kCount> slots_{};
  std::array<std::atomic<bool>, DeviceSlot::kCount> has_reported_{};
};

}  // namespace

Context& runtime::context_of(Device device) { return Registry::instance().context_of(device); }

Device::Device(std::string_view name) {
  const std::size_t colon = name.find(':');
  const auto* entry = std::ranges::find(kBackends, name.substr(0, colon), &BackendEntry::name);
  if (entry == kBackends.end()) {
    std::string known;
    for (const BackendEntry& each : kBackends)
      known += text("{}{}", known.empty() ? "" : ", ", each.name);
    fail<DeviceError>("device: there is no backend named '{}'; there are {}", name.substr(0, colon),
                      known);
  }
  backend_ = static_cast<std::uint8_t>(entry - kBackends.begin());
  if (colon == std::string_view::npos) return;
  const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), index_);
  if (error != std::errc() || end != name.end() || index_ >= DeviceSlot::kDevicesPerBackend) {
    fail<DeviceError>("device: '{}' needs an index from 0 to {} after the colon", name,
                      DeviceSlot::kDevicesPerBackend - 1);
  }
}

std::string_view Device::backend() const { return kBackends[backend_].name; }

std::string to_string(Device device) {
  return device == Device("cpu") ? "cpu" : text("{}:{}", device.backend(), device.index());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

std::vector<Device> devices() {
  std::vector<Device> found;
  for (const BackendEntry& backend : kBackends) {
    std::ranges::copy(devices_of(backend), std::back_inserter(found));
  }
  return found;
}

Device runtime::best_device() {
  bool has_vulkan = false;
  for (const BackendEntry& backend : std::span(kBackends).subspan(1)) {
    if (!backend.caveat.empty()) continue;
    // Where there is Vulkan, wgpu runs on it and has no other GPU to offer.
    if (backend.name == "webgpu" && has_vulkan) break;
    for (const Device device : devices_of(backend)) {
      has_vulkan |= backend.name == "vulkan";
      const kernel::Properties& properties = context_of(device).properties();
      if (!properties.is_software && properties.caveat.empty()) return device;
    }
  }
  return "cpu";
}

std::vector<UnavailableBackend> unavailable_backends() {
  std::vector<UnavailableBackend> missing;
  for (const BackendEntry& backend : kBackends) {
    try {
      backend.count_devices();
    } catch (const DeviceError& error) {
      missing.push_back({std::string(backend.name), error.what()});
      if (!backend.caveat.empty()) missing.back().reason += text("; {}", backend.caveat);
    }
  }
  return missing;
}

void runtime::synchronize_devices() { Registry::instance().synchronize(); }

}  // namespace plait

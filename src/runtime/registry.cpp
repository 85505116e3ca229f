#include "runtime/registry.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ostream>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/rocm/rocm_backend.h"
#include "base/fail.h"
#include "os/process.h"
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
    {"cuda", cuda::count_devices, cuda::make_backend},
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

class Registry : Pinned {
 public:
  static Registry& instance() {
    static const Immortal<Registry> registry;
    return *registry;
  }

  Registry() {
    // A child of fork must not inherit a lock that another thread holds.
    os::on_fork({[] { instance().lock_all(); }, [] { instance().unlock_all(); },
                 [] { instance().unlock_all(); }});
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
    const int count = backend.count_devices();
    if (device.index() >= count)
      fail<DeviceError>("the last {} device is number {}", backend.name, count - 1);
    return backend.open(device.index());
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

/// A backend's devices that can be opened, and why the others, or all, cannot.
struct Survey {
  /// Opening a GPU takes time and its memory, so a survey can end at the first that `is_enough`.
  explicit Survey(const BackendEntry& backend, bool (*is_enough)(Device) = nullptr) {
    try {
      const int count = std::min(backend.count_devices(), DeviceSlot::kDevicesPerBackend);
      for (int index = 0; index < count; ++index) {
        add(text("{}:{}", backend.name, index));
        if (is_enough != nullptr && !usable.empty() && is_enough(usable.back())) break;
      }
    } catch (const DeviceError& error) {
      unavailable.push_back({"", error.what()});
    }
    if (!usable.empty()) return;
    unavailable = {{std::string(backend.name), unavailable.front().reason}};
    if (!backend.caveat.empty()) unavailable.front().reason += text("; {}", backend.caveat);
  }

  void add(Device device) {
    try {
      Registry::instance().context_of(device);
      usable.push_back(device);
    } catch (const DeviceError& error) {
      unavailable.push_back({to_string(device), error.what()});
    }
  }

  std::vector<Device> usable;
  std::vector<UnavailableBackend> unavailable;
};

}  // namespace

Context& runtime::context_of(Device device) {
  try {
    return Registry::instance().context_of(device);
  } catch (const DeviceError& error) {
    fail<DeviceError>("device: {} is not available: {}", device, error.what());
  }
}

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
    std::ranges::copy(Survey(backend).usable, std::back_inserter(found));
  }
  return found;
}

std::vector<Device> runtime::devices_like(Device device) {
  const kernel::Properties& own = context_of(device).properties();
  std::vector<Device> found = Survey(kBackends[DeviceSlot::backend_of(device)]).usable;
  std::erase_if(found, [&](Device other) {
    const kernel::Properties& its = context_of(other).properties();
    return its.caveat != own.caveat || its.is_integrated != own.is_integrated;
  });
  return found;
}

Device runtime::best_device() {
  for (const BackendEntry& backend : std::span(kBackends).subspan(1)) {
    // wgpu runs on Vulkan, and has no better GPU to offer.
    if (!backend.caveat.empty() || backend.name == "webgpu") continue;
    const auto is_fit = [](Device device) {
      return context_of(device).properties().caveat.empty();
    };
    const std::vector<Device> found = Survey(backend, is_fit).usable;
    if (!found.empty() && is_fit(found.back())) return found.back();
  }
  return "cpu";
}

std::vector<UnavailableBackend> unavailable_backends() {
  std::vector<UnavailableBackend> missing;
  for (const BackendEntry& backend : kBackends)
    std::ranges::copy(Survey(backend).unavailable, std::back_inserter(missing));
  return missing;
}

void runtime::synchronize_devices() { Registry::instance().synchronize(); }

}  // namespace plait

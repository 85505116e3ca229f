// Where tensors live, and control over a device's memory and queue.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/dtype.h"

namespace plait {

/// Names a device: "cpu", "cuda", "vulkan:1". Whether it exists is found out when it is used.
class Device {
 public:
  /// Throws DeviceError if the name is malformed or its backend unknown.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}

  /// The name without the index, such as "cuda".
  std::string_view backend() const;
  int index() const { return index_; }

  bool operator==(const Device&) const = default;

 private:
  friend struct DeviceSlot;
  std::uint8_t backend_ = 0;
  std::uint8_t index_ = 0;
};

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

struct DeviceInfo {
  std::string name;         ///< The maker's name for it.
  std::int64_t memory = 0;  ///< In bytes.
  std::vector<DType> dtypes;
  std::string caveat;  ///< If not empty, why plait uses the device only when it is named.
};

/// Throws DeviceError, with the reason, if the device is absent.
DeviceInfo device_info(Device device);

/// Every device that can be used, the CPU first.
std::vector<Device> devices();

struct UnavailableBackend {
  std::string backend;
  std::string reason;
};

/// The backends that have no device here, and why. A device that cannot be used beside others that
/// can is listed under its own name.
std::vector<UnavailableBackend> unavailable_backends();

/// Where new tensors go: the innermost DeviceScope's device, else that of `set_default_device`,
/// else PLAIT_DEVICE, else the best GPU that has no caveat, else the CPU.
Device default_device();
void set_default_device(Device device);

/// Sets the default device of this thread while it lives.
class [[nodiscard]] DeviceScope {
 public:
  explicit DeviceScope(Device device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  std::optional<Device> outer_;
};

/// Waits for all work that has been started, on every device, and for the products, scans and sorts
/// whose results are still needed. A device that has failed throws once.
void synchronize();

/// Freed memory is kept for reuse, by default up to a quarter of the device's. This sets that cap.
void set_cache_limit(Device device, std::int64_t bytes);

/// The bytes that are kept for reuse.
std::int64_t cached_memory(Device device);

/// Gives the memory that is kept for reuse back to the system.
void release_cached_memory(Device device);

/// The queue that plait's kernels go to: a CUstream on CUDA, a hipStream_t on ROCm, and otherwise
/// null. Vulkan's is in plait/vulkan.h.
void* native_stream(Device device);

}  // namespace plait

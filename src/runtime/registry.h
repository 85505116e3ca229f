// The backends that plait knows, and the devices that have been opened.
#pragma once

#include "plait/device.h"
#include "runtime/context.h"

#include <vector>

namespace plait {

/// A small number for each device that can be named.
struct DeviceSlot {
  static constexpr int kBackends = 5;
  static constexpr int kDevicesPerBackend = 64;
  static constexpr int kCount = kBackends * kDevicesPerBackend;

  static int backend_of(Device device) { return device.backend_; }
  static int of(Device device) { return device.backend_ * kDevicesPerBackend + device.index_; }
};

namespace runtime {

/// Opens the device on first use. Throws DeviceError if it is absent.
Context& context_of(Device device);

/// Waits for each that has been opened. One that has failed throws once.
void synchronize_devices();

/// Those of its backend that are of its kind, itself among them.
std::vector<Device> devices_like(Device device);

/// The first GPU without a caveat, of the first backend that has one, or else the CPU.
/// Each backend lists its best device first.
Device best_device();

}  // namespace runtime
}  // namespace plait

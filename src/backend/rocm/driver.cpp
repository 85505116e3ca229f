#include "backend/rocm/driver.h"

#include <bit>

#include "base/fail.h"

namespace plait::rocm {
namespace {

// What a major and a minor version count for in HIP's number.
constexpr int kMajor = 10'000'000;
constexpr int kMinor = 100'000;

/// The first whose hiprtc can leave out its own header.
constexpr int kOldest = 6 * kMajor + 3 * kMinor;

}  // namespace

Api::Api() : library(open_library("amdhip64", {7, 6})) {
  get_version(&version);  // It fails only for a null pointer.
  if (version < kOldest) {
    fail<DeviceError>("HIP {}.{} is too old: plait needs 6.3 or later", major_version(),
                      version % kMajor / kMinor);
  }
  // Without a GPU this says so, where most calls speak of an invalid device.
  const Result result = count_devices(&device_count);
  if (result != kSuccess && result != hip::hipErrorNoDevice)
    fail<DeviceError>("rocm: counting devices: {}", describe(result));
  if (device_count == 0) fail<DeviceError>("HIP finds no AMD GPU, or may not open /dev/kfd");
}

int Api::major_version() const { return version / kMajor; }

Api::Result Api::enter(Context context, Context* outer) const {
  const Result result = get_device(outer);
  return result == kSuccess ? set_device(context) : result;
}

Api::Result Api::allocate(void** memory, std::size_t bytes) const {
  const Result result = allocate_on_device(memory, bytes);
  // plait recovers from this, so other code on the thread must not take it for a failure of its
  // own.
  if (result == kOutOfMemory) take_last_error();
  return result;
}

std::array<void*, 5> Api::pack(void* arguments, std::size_t* size) {
  return {std::bit_cast<void*>(hip::HIP_LAUNCH_PARAM_BUFFER_POINTER), arguments,
          std::bit_cast<void*>(hip::HIP_LAUNCH_PARAM_BUFFER_SIZE), size,
          std::bit_cast<void*>(hip::HIP_LAUNCH_PARAM_END)};
}

}  // namespace plait::rocm

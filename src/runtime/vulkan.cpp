#include "plait/vulkan.h"

#include "backend/vulkan/native.h"
#include "base/fail.h"
#include "runtime/registry.h"

namespace plait::vulkan {
namespace {

Native& native_of(std::string_view name, Device device) {
  auto* native = dynamic_cast<Native*>(&runtime::context_of(device).backend());
  if (native == nullptr) fail<DeviceError>("{}: {} is not a Vulkan device", name, device);
  return *native;
}

}  // namespace

Handles handles(Device device) { return native_of("handles", device).handles(); }

BufferPlace buffer_at(Device device, const void* address) {
  const BufferPlace place = native_of("buffer_at", device).place_of(address);
  if (place.buffer == nullptr)
    fail<ValueError>("buffer_at: the address is in no tensor of {}", device);
  return place;
}

void use_queue(Device device, const std::function<void()>& submit) {
  native_of("use_queue", device).lend_queue(submit);
}

}  // namespace plait::vulkan

#include "backend/vulkan/api.h"

#include <array>

#include "backend/gpu/process.h"
#include "base/fail.h"
#include "base/immortal.h"

namespace plait::vulkan {
namespace {

using Watch = gpu::ForkWatch<Api>;

Api start() {
  Api api{SharedLibrary("the Vulkan loader", std::array<std::string, 1>{"libvulkan.so.1"})};
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "plait",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  const VkResult result = api.create_instance(&info, nullptr, &api.instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    fail<DeviceError>("the Vulkan loader finds no driver");
  if (result != VK_SUCCESS) fail<DeviceError>("Vulkan does not start: error {}", +result);
  Watch::start();
  return api;
}

}  // namespace

void check(VkResult result, std::string_view doing) {
  switch (result) {
    case VK_SUCCESS: return;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: fail<OutOfMemoryError>("vulkan: {}: out of memory", doing);
    case VK_ERROR_DEVICE_LOST: fail<DeviceError>("vulkan: {}: the device was lost", doing);
    default: fail<DeviceError>("vulkan: {}: the driver gives error {}", doing, +result);
  }
}

Api& Api::get() {
  Watch::check("vulkan");
  static const Immortal<Api> api(start());
  return *api;
}

bool Api::is_forked() { return Watch::is_forked(); }

}  // namespace plait::vulkan

#include "backend/webgpu/api.h"

#include <array>

#include "backend/gpu/process.h"
#include "base/fail.h"
#include "base/immortal.h"

namespace plait::webgpu {
namespace {

/// The structures of webgpu.h change from one major version of wgpu-native to the next.
constexpr std::uint32_t kMajorVersion = 27;

using Watch = gpu::ForkWatch<Api>;

SharedLibrary open_library() {
  const std::array<std::string, 2> candidates{
      "libwgpu_native.so", in_packages("wgpu/resources/libwgpu_native-release.so")};
  SharedLibrary library("wgpu-native", candidates);
  const std::uint32_t major = library.function<decltype(wgpuGetVersion)>("wgpuGetVersion")() >> 24U;
  if (major != kMajorVersion) {
    fail<DeviceError>("plait needs version {} of wgpu-native, not {}", kMajorVersion, major);
  }
  return library;
}

Api start() {
  Api api{open_library()};
  const WGPUInstanceExtras extras{.chain = {nullptr, type_of(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary,
                                  .flags = WGPUInstanceFlag_DiscardHalLabels};
  const WGPUInstanceDescriptor descriptor{&extras.chain};
  api.instance = api.create_instance(&descriptor);
  if (api.instance == nullptr) fail<DeviceError>("wgpu-native does not start");
  Watch::start();
  return api;
}

}  // namespace

const Api& Api::get() {
  Watch::check("webgpu");
  static const Immortal<Api> api(start());
  return *api;
}

bool Api::is_forked() { return Watch::is_forked(); }

std::string string_of(WGPUStringView view) {
  if (view.data == nullptr) return "";
  return view.length == WGPU_STRLEN ? view.data : std::string(view.data, view.length);
}

}  // namespace plait::webgpu

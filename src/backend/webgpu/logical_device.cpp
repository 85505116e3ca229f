#include "backend/webgpu/logical_device.h"

#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace plait::webgpu {
namespace {

struct Failure {
  WGPUErrorType type;
  std::string message;
};

thread_local std::optional<Failure> failure;

std::vector<WGPUFeatureName> features_for(const Capabilities& capabilities) {
  std::vector<WGPUFeatureName> features;
  const auto want = [&](bool is_wanted, WGPUNativeFeature feature) {
    if (is_wanted) features.push_back(static_cast<WGPUFeatureName>(feature));
  };
  want(capabilities.has_int64(), WGPUNativeFeature_ShaderInt64);
  want(capabilities.has_float64, WGPUNativeFeature_ShaderF64);
  want(capabilities.limits.has_shuffles, WGPUNativeFeature_Subgroup);
  want(capabilities.push_bytes > 0, WGPUNativeFeature_PushConstants);
  return features;
}

WGPULimits limits_for(const Capabilities& capabilities, WGPUNativeLimits& native) {
  WGPULimits limits;
  // A limit whose bits are all set keeps its default.
  std::memset(&limits, 0xff, sizeof limits);
  native = {{nullptr, type_of(WGPUSType_NativeLimits)},
            static_cast<std::uint32_t>(capabilities.push_bytes),
            WGPU_LIMIT_U32_UNDEFINED};
  limits.nextInChain = &native.chain;
  limits.maxStorageBuffersPerShaderStage = capabilities.max_buffers;
  limits.maxStorageBufferBindingSize = limits.maxBufferSize = capabilities.max_buffer_bytes;
  limits.maxComputeWorkgroupStorageSize = capabilities.limits.shared_bytes;
  limits.maxComputeInvocationsPerWorkgroup = capabilities.limits.max_threads;
  limits.maxComputeWorkgroupSizeX = capabilities.limits.max_threads;
  limits.maxComputeWorkgroupsPerDimension = capabilities.max_blocks;
  return limits;
}

WGPUDevice request(const Api& api, const Capabilities& capabilities, std::atomic<bool>& is_lost) {
  const std::vector<WGPUFeatureName> features = features_for(capabilities);
  WGPUNativeLimits native;
  const WGPULimits limits = limits_for(capabilities, native);
  const auto on_loss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void* flag,
                          void*) { *static_cast<std::atomic<bool>*>(flag) = true; };
  const auto on_error = [](const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void*,
                           void*) {
    if (!failure) failure = Failure{type, string_of(message)};
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = &limits,
      .deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_loss, &is_lost},
      .uncapturedErrorCallbackInfo = {nullptr, on_error}};

  // wgpu-native answers before it returns.
  WGPUDevice device = nullptr;
  std::string reason;
  const auto on_answer = [](WGPURequestDeviceStatus, WGPUDevice given, WGPUStringView message,
                            void* to, void* why) {
    *static_cast<WGPUDevice*>(to) = given;
    *static_cast<std::string*>(why) = string_of(message);
  };
  api.request_device(capabilities.adapter, &descriptor,
                     {nullptr, WGPUCallbackMode_AllowSpontaneous, on_answer,
                      static_cast<void*>(&device), &reason});
  if (device == nullptr)
    fail<DeviceError>("webgpu: {} does not start: {}", capabilities.name, reason);
  return device;
}

}  // namespace

LogicalDevice::LogicalDevice(const Capabilities& offered)
    : capabilities(offered),
      handle(request(api, offered, is_lost), api.release_device),
      queue(api.queue_of(handle.get()), api.release_queue) {}

void LogicalDevice::check(std::string_view doing) const {
  const std::optional<Failure> met = std::exchange(failure, std::nullopt);
  if (is_lost) fail<DeviceError>("webgpu: {}: the device was lost", doing);
  if (!met) return;
  if (met->type == WGPUErrorType_OutOfMemory) {
    fail<OutOfMemoryError>("webgpu: {}: out of memory", doing);
  }
  fail<DeviceError>("webgpu: {}: {}", doing, met->message);
}

Owned<WGPUBuffer> LogicalDevice::make_buffer(std::int64_t bytes, WGPUBufferUsage usage) const {
  return make(api.create_buffer, api.release_buffer,
              {.usage = usage, .size = static_cast<std::uint64_t>(bytes)}, "allocating");
}

}  // namespace plait::webgpu

#include "backend/webgpu/adapters.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/immortal.h"

namespace plait::webgpu {
namespace {

constexpr std::uint32_t kNvidia = 0x10de;
constexpr std::uint32_t kMesa = 0x10005;

/// WebGPU does not tell a device's size. Too high a guess costs little.
constexpr int kDiscreteResidentThreads = 1 << 18;
constexpr int kOtherResidentThreads = 1 << 14;

/// Each takes registers while its loads are in flight.
constexpr std::uint32_t kMaxBuffers = 32;
/// A kernel's offsets into a buffer have 32 bits, and some drivers take them as signed.
constexpr std::uint64_t kMaxBufferBytes = (std::uint64_t{1} << 31U) - kKiB;

/// The fewest threads that a subgroup has, or zero if that is not known. webgpu.h does not tell.
/// On these drivers a subgroup's threads are also next to one another, which WGSL does not promise.
int least_subgroup(const WGPUAdapterInfo& info) {
  if (info.vendorID == kNvidia) return 32;
  return info.vendorID == kMesa && info.adapterType == WGPUAdapterType_CPU ? 4 : 0;
}

std::string_view name_of(WGPUBackendType type) {
  return type == WGPUBackendType_Metal   ? "Metal"
         : type == WGPUBackendType_D3D12 ? "Direct3D 12"
                                         : "Vulkan";
}

Capabilities survey(const Api& api, WGPUAdapter adapter) {
  const auto has = [&](WGPUNativeFeature feature) {
    return api.adapter_has(adapter, static_cast<WGPUFeatureName>(feature)) != 0;
  };
  WGPUNativeLimits native{.chain = {nullptr, type_of(WGPUSType_NativeLimits)}};
  WGPULimits own{.nextInChain = &native.chain};
  WGPUAdapterInfo info{};
  if (api.adapter_limits(adapter, &own) != WGPUStatus_Success ||
      api.adapter_info(adapter, &info) != WGPUStatus_Success) {
    fail<DeviceError>("wgpu-native cannot describe an adapter");
  }
  const bool is_discrete = info.adapterType == WGPUAdapterType_DiscreteGPU;
  const bool has_int64 = has(WGPUNativeFeature_ShaderInt64);
  const int subgroup = has(WGPUNativeFeature_Subgroup) ? least_subgroup(info) : 0;
  const std::uint32_t threads =
      std::min({own.maxComputeInvocationsPerWorkgroup, own.maxComputeWorkgroupSizeX, 1024U});
  const std::uint64_t bytes =
      std::min({own.maxStorageBufferBindingSize, own.maxBufferSize, kMaxBufferBytes});
  Capabilities found{
      .adapter = adapter,
      .name = text("{}, through {}", string_of(info.device), name_of(info.backendType)),
      .is_discrete = is_discrete,
      .limits = {.warp = subgroup > 0 ? subgroup : 32,
                 .max_threads = static_cast<int>(std::bit_floor(threads)),
                 .shared_bytes = static_cast<int>(own.maxComputeWorkgroupStorageSize),
                 .resident_threads = is_discrete ? kDiscreteResidentThreads : kOtherResidentThreads,
                 .has_shuffles = subgroup > 0,
                 .index_dtype = has_int64 ? int64 : int32,
                 .is_software = info.adapterType == WGPUAdapterType_CPU},
      // The bits of a float64 are a 64-bit integer.
      .has_float64 = has_int64 && has(WGPUNativeFeature_ShaderF64),
      .max_buffers = static_cast<int>(std::min(own.maxStorageBuffersPerShaderStage, kMaxBuffers)),
      .max_buffer_bytes = static_cast<std::int64_t>(bytes / kKiB * kKiB),
      .max_blocks = own.maxComputeWorkgroupsPerDimension,
      .push_bytes = has(WGPUNativeFeature_PushConstants)
                        ? static_cast<int>(std::min(native.maxPushConstantSize, 256U))
                        : 0};
  api.free_adapter_info(info);
  return found;
}

std::deque<Capabilities> survey_all() {
  const Api& api = Api::get();
  std::vector<WGPUAdapter> adapters(api.adapters(api.instance, nullptr, nullptr));
  if (adapters.empty()) fail<DeviceError>("wgpu-native finds no adapter");
  api.adapters(api.instance, nullptr, adapters.data());
  std::deque<Capabilities> all;
  for (WGPUAdapter adapter : adapters) {
    Capabilities found = survey(api, adapter);
    const auto rank = [](const Capabilities& each) {
      return each.is_discrete ? 0 : each.limits.is_software ? 2 : 1;
    };
    const auto place = std::ranges::upper_bound(all, rank(found), {}, rank);
    all.insert(place, std::move(found));
  }
  return all;
}

}  // namespace

std::deque<Capabilities>& usable_adapters() {
  Api::get();
  static const Immortal<std::deque<Capabilities>> all(survey_all());
  return *all;
}

}  // namespace plait::webgpu

#include "backend/vulkan/capabilities.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "backend/vulkan/attention.h"
#include "backend/vulkan/chain.h"
#include "backend/vulkan/cooperative_matrices.h"
#include "backend/vulkan/glsl.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/immortal.h"

namespace plait::vulkan {
namespace {

/// Guesses, where the driver does not say. They only decide when work is split further.
constexpr int kDiscreteResidentThreads = 128 * 1024;
constexpr int kOtherResidentThreads = 16 * 1024;

/// More would be pushed with every dispatch of the few kernels that need it.
constexpr std::int64_t kMaxPushBytes = 256;

/// The list that a call gives when it is asked twice: first how many, and then for them.
template <class Item, class Ask>
std::vector<Item> list_of(const Ask& ask, const Item& blank = {}) {
  std::uint32_t count = 0;
  ask(&count, nullptr);
  std::vector<Item> items(count, blank);
  ask(&count, items.data());
  items.resize(std::min<std::size_t>(count, items.size()));
  return items;
}

class Survey {
 public:
  explicit Survey(VkPhysicalDevice physical) : physical_(physical) {
    extensions_ = list_of<VkExtensionProperties>(
        [&](auto... out) { api_.extensions(physical, nullptr, out...); });
    api_.properties(physical, &basics_);
  }

  std::string_view name() const { return basics_.properties.deviceName; }

  /// Empty if the device will do.
  std::string_view shortcoming() {
    if (basics_.properties.apiVersion < VK_API_VERSION_1_2) return "is older than Vulkan 1.2";
    ask();
    if (features12_.bufferDeviceAddress == 0) return "has no buffer device addresses";
    if (features12_.timelineSemaphore == 0) return "has no timeline semaphores";
    return queue_family() < 0 ? "has no compute queue" : "";
  }

  Capabilities capabilities() const {
    const VkPhysicalDeviceProperties& own = basics_.properties;
    Capabilities found{
        .physical = physical_,
        .type = own.deviceType,
        .api_version = own.apiVersion,
        .queue_family = static_cast<std::uint32_t>(queue_family()),
        .name = own.deviceName,
        .driver = fmt::format("{:x} {:x} {:x} {:02x}", own.vendorID, own.deviceID,
                              own.driverVersion, fmt::join(own.pipelineCacheUUID, "")),
        .limits = limits(),
        .max_blocks = own.limits.maxComputeWorkGroupCount[0],
        .push_bytes = std::min<std::int64_t>(own.limits.maxPushConstantsSize, kMaxPushBytes),
        // The portable maths takes a float64 apart as a 64-bit integer.
        .has_float64 = features_.features.shaderFloat64 != 0 && features_.features.shaderInt64 != 0,
        .has_narrow_storage =
            features12_.storageBuffer8BitAccess != 0 && features11_.storageBuffer16BitAccess != 0,
        .has_byte_dots = dots_.shaderIntegerDotProduct != 0};
    survey_memory(found);
    survey_floats(found);
    found.clock = {static_cast<int>(queue_families()[found.queue_family].timestampValidBits),
                   own.limits.timestampPeriod};
    return found;
  }

 private:
  bool has(std::string_view extension) const {
    return std::ranges::any_of(extensions_,
                               [&](const auto& each) { return each.extensionName == extension; });
  }

  void ask() {
    chain(basics_, properties11_);
    chain(basics_, properties12_);
    chain(features_, features11_);
    chain(features_, features12_);
    if (has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
      chain(basics_, sizes_);
      chain(features_, size_features_);
    }
    if (has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) chain(features_, dots_);
    if (has(VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) chain(basics_, buffers_);
    if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(basics_, processors_);
    api_.properties(physical_, &basics_);
    api_.features(physical_, &features_);
  }

  std::vector<VkQueueFamilyProperties> queue_families() const {
    return list_of<VkQueueFamilyProperties>(
        [&](auto... out) { api_.queue_families(physical_, out...); });
  }

  /// One that draws nothing is less likely to hold up a desktop.
  int queue_family() const {
    const auto families = queue_families();
    int chosen = -1;
    for (int i = 0; i < std::ssize(families); ++i) {
      if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
      if ((families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0) return i;
      if (chosen < 0) chosen = i;
    }
    return chosen;
  }

  gpu::Limits limits() const {
    const VkPhysicalDeviceLimits& own = basics_.properties.limits;
    std::uint32_t warp = properties11_.subgroupSize;
    std::uint32_t threads =
        std::min({own.maxComputeWorkGroupInvocations, own.maxComputeWorkGroupSize[0],
                  own.maxComputeWorkGroupSize[1], 1024U});
    // A driver may run narrower subgroups than it names, unless it is held to one size.
    const bool has_shuffles =
        size_features_.subgroupSizeControl != 0 && size_features_.computeFullSubgroups != 0 &&
        (sizes_.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
        (properties11_.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0 &&
        warp * sizes_.maxComputeWorkgroupSubgroups >= 128;
    if (has_shuffles) {
      warp = std::clamp(warp, sizes_.minSubgroupSize, sizes_.maxSubgroupSize);
      threads = std::min(threads, warp * sizes_.maxComputeWorkgroupSubgroups);
    }
    const bool is_discrete = basics_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    const auto resident =
        static_cast<int>(processors_.shaderSMCount * processors_.shaderWarpsPerSM * warp);
    gpu::Limits limits{.warp = static_cast<int>(warp),
                       .max_threads = static_cast<int>(std::bit_floor(threads)),
                       .shared_bytes = static_cast<int>(own.maxComputeSharedMemorySize),
                       .resident_threads = resident > 0  ? resident
                                           : is_discrete ? kDiscreteResidentThreads
                                                         : kOtherResidentThreads,
                       .has_shuffles = has_shuffles,
                       .index_dtype = features_.features.shaderInt64 != 0 ? int64 : int32,
                       .is_software = basics_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU};
    limits.has_ballots =
        has_shuffles && warp <= 32 &&
        (properties11_.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_BALLOT_BIT) != 0;
    if (has_shuffles) survey_matrix_units(limits);
    return limits;
  }

  void survey_matrix_units([[maybe_unused]] gpu::Limits& limits) const {
#if PLAIT_VULKAN_MATRICES
    if (!has(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) || features12_.shaderFloat16 == 0 ||
        features12_.vulkanMemoryModel == 0 || features12_.vulkanMemoryModelDeviceScope == 0 ||
        features_.features.shaderInt16 == 0) {
      return;
    }
    VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
    VkPhysicalDeviceShaderBfloat16FeaturesKHR brain{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
    chain(features, matrices);
    if (has(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME)) chain(features, brain);
    api_.features(physical_, &features);
    const auto ask_shapes = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
        api_.instance_function(api_.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    if (matrices.cooperativeMatrix == 0 || ask_shapes == nullptr) return;

    const auto shapes = list_of<VkCooperativeMatrixPropertiesKHR>(
        [&](auto... out) { ask_shapes(physical_, out...); },
        {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    const auto largest = [&](VkComponentTypeKHR type) {
      gpu::MatrixShape best;
      for (const VkCooperativeMatrixPropertiesKHR& each : shapes) {
        const gpu::MatrixShape shape{static_cast<int>(each.MSize), static_cast<int>(each.NSize),
                                     static_cast<int>(each.KSize)};
        if (each.AType == type && each.BType == type &&
            each.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && each.ResultType == each.CType &&
            each.scope == VK_SCOPE_SUBGROUP_KHR && std::min({shape.m, shape.n, shape.k}) >= 8 &&
            shape.m * shape.n * shape.k > best.m * best.n * best.k) {
          best = shape;
        }
      }
      return best;
    };
    limits.units.write_product = write_cooperative_product;
    limits.units.schedule_attention = schedule_attention;
    limits.units.write_attention = write_attention;
    limits.units.float16 = largest(VK_COMPONENT_TYPE_FLOAT16_KHR);
    if (limits.units.float16.m > 0 && brain.shaderBFloat16CooperativeMatrix != 0) {
      limits.units.bfloat16 = largest(VK_COMPONENT_TYPE_BFLOAT16_KHR);
    }
#endif
  }

  void survey_memory(Capabilities& found) const {
    api_.memory_properties(physical_, &found.memory_types);
    constexpr VkMemoryPropertyFlags kShared =
        VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
        VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    const bool is_shared =
        found.type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU && found.memory_type(kShared) >= 0;
    found.tensor_memory =
        is_shared ? kShared : VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
    const std::uint32_t heap =
        found.memory_types.memoryTypes[found.memory_type(found.tensor_memory)].heapIndex;
    const VkDeviceSize memory = found.memory_types.memoryHeaps[heap].size;
    found.memory = static_cast<std::int64_t>(memory);
    found.max_allocation = static_cast<std::int64_t>(
        std::min({memory, properties11_.maxMemoryAllocationSize, buffers_.maxBufferSize}) / kKiB *
        kKiB);
  }

  /// A mode is asked for only where the widths may differ in it.
  void survey_floats(Capabilities& found) const {
    const auto allows = [](VkShaderFloatControlsIndependence independence, int width) {
      return independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL ||
             (width == 32 && independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY);
    };
    // NVIDIA rounds to even anyway, and once it is asked to, makes every reciprocal a long
    // division.
    const bool needs_rounding = properties12_.driverID != VK_DRIVER_ID_NVIDIA_PROPRIETARY;
    const auto controls = [&](int width, VkBool32 specials, VkBool32 subnormals, VkBool32 even) {
      return FloatControls{
          specials != 0, subnormals != 0 && allows(properties12_.denormBehaviorIndependence, width),
          even != 0 && needs_rounding && allows(properties12_.roundingModeIndependence, width)};
    };
    found.float32_controls = controls(32, properties12_.shaderSignedZeroInfNanPreserveFloat32,
                                      properties12_.shaderDenormPreserveFloat32,
                                      properties12_.shaderRoundingModeRTEFloat32);
    found.float64_controls = controls(64, properties12_.shaderSignedZeroInfNanPreserveFloat64,
                                      properties12_.shaderDenormPreserveFloat64,
                                      properties12_.shaderRoundingModeRTEFloat64);
  }

  const Api& api_ = Api::get();
  VkPhysicalDevice physical_;
  std::vector<VkExtensionProperties> extensions_;
  VkPhysicalDeviceProperties2 basics_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties properties11_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties properties12_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceMaintenance4Properties buffers_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES, nullptr, VK_WHOLE_SIZE};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV processors_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceFeatures2 features_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features features11_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features features12_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures size_features_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
};

std::deque<Capabilities> survey_all() {
  const Api& api = Api::get();
  std::deque<Capabilities> usable;
  std::string reason = "the Vulkan loader finds no device";
  for (VkPhysicalDevice physical : list_of<VkPhysicalDevice>(
           [&](auto... out) { api.physical_devices(api.instance, out...); })) {
    Survey survey(physical);
    if (const std::string_view shortcoming = survey.shortcoming(); shortcoming.empty()) {
      usable.push_back(survey.capabilities());
    } else {
      reason = text("{} {}", survey.name(), shortcoming);
    }
  }
  if (usable.empty()) throw DeviceError(reason);
  std::ranges::sort(usable, std::greater(), [](const Capabilities& each) {
    return std::tuple(each.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                      each.type != VK_PHYSICAL_DEVICE_TYPE_CPU, each.memory, each.api_version);
  });
  return usable;
}

}  // namespace

int Capabilities::memory_type(VkMemoryPropertyFlags flags, std::uint32_t allowed) const {
  for (std::uint32_t i = 0; i < memory_types.memoryTypeCount; ++i) {
    if ((allowed >> i & 1U) != 0 && (memory_types.memoryTypes[i].propertyFlags & flags) == flags) {
      return static_cast<int>(i);
    }
  }
  return -1;
}

std::deque<Capabilities>& usable_devices() {
  Api::get();
  static const Immortal<std::deque<Capabilities>> devices(survey_all());
  return *devices;
}

}  // namespace plait::vulkan

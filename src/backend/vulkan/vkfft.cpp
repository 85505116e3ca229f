#include "backend/vulkan/vkfft.h"

#if PLAIT_WITH_VKFFT

// All that vkFFT.h includes comes first, since it is itself included inside a namespace.
// NOLINTBEGIN(modernize-deprecated-headers)
#include <glslang/Include/glslang_c_interface.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <memory.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>
// NOLINTEND(modernize-deprecated-headers)

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include "base/dtypes.h"
#include "base/immortal.h"

namespace plait::vulkan {
namespace {

using kernel::Fourier;
using Form = Fourier::Form;

/// VkFFT has tunings for a few vendors. Every device gets these, so that all run the same plans.
constexpr std::uint32_t kNvidia = 0x10DE;

/// The stand-in device. Its handles are positions in these lists, counted from one.
struct Recorder : Pinned {
  explicit Recorder(const gpu::Limits& offered) : limits(offered) { current = this; }
  ~Recorder() {
    current = nullptr;
    ::uselocale(outer_locale);
    if (locale != nullptr) ::freelocale(locale);
  }

  static inline thread_local Recorder* current = nullptr;

  const gpu::Limits& limits;
  // VkFFT prints numbers into its shaders.
  locale_t locale = ::newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t outer_locale = ::uselocale(locale);

  std::vector<std::int64_t> array_bytes;
  std::vector<std::string> shaders;
  std::vector<std::vector<int>> sets;
  std::vector<std::byte> mapped;
  Script::Pass bound;
  std::vector<std::variant<Script::Upload, Script::Pass>> steps;
};

Recorder& recorder() { return *Recorder::current; }

template <class Handle>
VkResult name_last(const auto& list, Handle* handle) {
  *handle = std::bit_cast<Handle>(std::uint64_t{list.size()});
  return VK_SUCCESS;
}

int position(auto handle) { return static_cast<int>(std::bit_cast<std::uint64_t>(handle)) - 1; }

/// Takes any arguments, and does nothing.
template <auto result>  // NOLINTNEXTLINE(modernize-avoid-c-style-cast): there is none.
constexpr auto kGives = [](auto&&... /*ignored*/) { return result; };
constexpr auto kSucceeds = kGives<VK_SUCCESS>;

// These hide the real functions from VkFFT. They are objects, so that the real ones are not found
// through their arguments' types.
constexpr auto setlocale = kGives<static_cast<char*>(nullptr)>;  // It would change every thread's.

constexpr auto glslang_initialize_process = kGives<1>, glslang_finalize_process = kGives<1>,
               glslang_shader_preprocess = kGives<1>, glslang_shader_parse = kGives<1>,
               glslang_shader_delete = kGives<1>, glslang_program_add_shader = kGives<1>,
               glslang_program_link = kGives<1>, glslang_program_SPIRV_generate = kGives<1>,
               glslang_program_SPIRV_get_size = kGives<1>, glslang_program_delete = kGives<1>;
constexpr auto glslang_shader_get_info_log = kGives<static_cast<const char*>(nullptr)>,
               glslang_program_get_info_log = glslang_shader_get_info_log,
               glslang_program_SPIRV_get_messages = glslang_shader_get_info_log;
constexpr auto glslang_program_create = kGives<static_cast<glslang_program_t*>(nullptr)>;
/// VkFFT fills in the fields that glslang had in 2022, which later ones do not fit.
struct glslang_resource_t {
  const ::glslang_resource_t* operator&() const { return nullptr; }

  std::array<int, 93> maximums;
  std::array<int, 9> limits;
};
std::uint32_t blank_word = 0;
constexpr auto glslang_program_SPIRV_get_ptr = kGives<&blank_word>;
constexpr auto glslang_shader_create = [](const glslang_input_t* input) -> glslang_shader_t* {
  recorder().shaders.emplace_back(input->code);
  return nullptr;
};

constexpr auto vkAllocateCommandBuffers = kSucceeds, vkAllocateMemory = kSucceeds,
               vkBeginCommandBuffer = kSucceeds, vkBindBufferMemory = kSucceeds,
               vkCmdPipelineBarrier = kSucceeds, vkCmdPushConstants = kSucceeds,
               vkCreateDescriptorPool = kSucceeds, vkCreateDescriptorSetLayout = kSucceeds,
               vkCreatePipelineLayout = kSucceeds, vkCreateShaderModule = kSucceeds,
               vkDestroyBuffer = kSucceeds, vkDestroyDescriptorPool = kSucceeds,
               vkDestroyDescriptorSetLayout = kSucceeds, vkDestroyPipeline = kSucceeds,
               vkDestroyPipelineLayout = kSucceeds, vkDestroyShaderModule = kSucceeds,
               vkEndCommandBuffer = kSucceeds, vkFreeCommandBuffers = kSucceeds,
               vkFreeMemory = kSucceeds, vkQueueSubmit = kSucceeds, vkResetFences = kSucceeds,
               vkUnmapMemory = kSucceeds, vkWaitForFences = kSucceeds;

/// Grids have no limit, so that no shader needs push constants. The Queue cuts them up.
constexpr auto vkGetPhysicalDeviceProperties = [](auto, VkPhysicalDeviceProperties* properties) {
  const gpu::Limits& limits = recorder().limits;
  properties->vendorID = kNvidia;
  properties->limits.maxComputeSharedMemorySize = limits.shared_bytes;
  properties->limits.maxComputeWorkGroupInvocations = limits.max_threads;
  std::ranges::fill(properties->limits.maxComputeWorkGroupSize, limits.max_threads);
  std::ranges::fill(properties->limits.maxComputeWorkGroupCount, 1U << 31U);
};
constexpr auto vkGetPhysicalDeviceMemoryProperties = [](auto, auto* memory) {
  memory->memoryTypeCount = 1;
  memory->memoryTypes[0].propertyFlags = ~0U;
};
constexpr auto vkGetBufferMemoryRequirements = [](auto, auto, VkMemoryRequirements* needs) {
  needs->memoryTypeBits = 1;
};

constexpr auto vkCreateBuffer = [](auto, const VkBufferCreateInfo* info, auto, VkBuffer* buffer) {
  recorder().array_bytes.push_back(static_cast<std::int64_t>(info->size));
  return name_last(recorder().array_bytes, buffer);
};
constexpr auto vkMapMemory = [](auto, auto, auto, VkDeviceSize bytes, auto, void** mapped) {
  recorder().mapped.resize(bytes);
  *mapped = recorder().mapped.data();
  return VK_SUCCESS;
};
constexpr auto vkCmdCopyBuffer = [](auto, auto, VkBuffer to, auto...) {
  recorder().steps.emplace_back(Script::Upload{position(to), std::exchange(recorder().mapped, {})});
};

constexpr auto vkCreateComputePipelines = [](auto, auto, auto, auto, auto, VkPipeline* pipeline) {
  return name_last(recorder().shaders, pipeline);
};
constexpr auto vkAllocateDescriptorSets = [](auto, auto, VkDescriptorSet* set) {
  recorder().sets.emplace_back();
  return name_last(recorder().sets, set);
};
constexpr auto vkUpdateDescriptorSets = [](auto, auto, const VkWriteDescriptorSet* write, auto...) {
  std::vector<int>& set = recorder().sets[position(write->dstSet)];
  if (set.size() <= write->dstBinding) set.resize(write->dstBinding + 1, -1);
  set[write->dstBinding] = position(write->pBufferInfo->buffer);
};
constexpr auto vkCmdBindPipeline = [](auto, auto, VkPipeline pipeline) {
  recorder().bound.shader = recorder().shaders[position(pipeline)];
};
constexpr auto vkCmdBindDescriptorSets = [](auto, auto, auto, auto, auto,
                                            const VkDescriptorSet* set, auto...) {
  recorder().bound.arrays = recorder().sets[position(*set)];
};
constexpr auto vkCmdDispatch = [](auto, std::int64_t x, std::int64_t y, std::int64_t z) {
  recorder().bound.grid = {x, y, z};
  recorder().steps.emplace_back(recorder().bound);
};

#define VKFFT_BACKEND 0
#include <vkFFT.h>

/// VkFFT wants these to be there, and only hands them back to the stand-in.
struct Handles {
  VkPhysicalDevice physical;
  VkDevice device;
  VkQueue queue;
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkFence fence;
};

/// An array of VkFFT's configuration.
struct Array {
  explicit Array(std::int64_t size) : bytes(size) {
    recorder().array_bytes.push_back(size);
    name_last(recorder().array_bytes, &handle);
  }

  std::uint64_t bytes;
  VkBuffer handle = VK_NULL_HANDLE;
};

/// All but the handles. VkFFT's `input` is the real array of a real transform, either way.
VkFFTConfiguration configuration_for(const Fourier& fourier) {
  const bool is_inverse = fourier.form == Form::backward || fourier.form == Form::to_real;
  VkFFTConfiguration config{};
  config.FFTdim = fourier.lengths.size();
  std::ranges::reverse_copy(fourier.lengths, config.size);
  config.numberBatches = fourier.batch;
  config.doublePrecision = fourier.dtype == complex128 ? 1 : 0;
  (is_inverse ? config.makeInversePlanOnly : config.makeForwardPlanOnly) = 1;
  config.performR2C = fourier.form >= Form::from_real ? 1 : 0;
  config.isInputFormatted = 1;
  config.inputBufferStride[0] = config.size[0];
  config.inverseReturnToInputBuffer = fourier.form == Form::to_real ? 1 : 0;
  // Two rows in one transform would share their rounding errors, and their NaNs.
  config.disableMergeSequencesR2C = 1;
  // GLSL's sine is too loose.
  config.useLUT = 1;
  return config;
}

}  // namespace

bool has_vkfft() { return true; }

std::optional<Script> ask_vkfft(const Fourier& fourier, const gpu::Limits& limits) {
  if (std::ranges::count(fourier.lengths, 1) > 0) return std::nullopt;
  Recorder device(limits);
  const std::int64_t n = fourier.lengths.back();
  const std::int64_t complex_bytes = fourier.size() / n * fourier.terms() * itemsize(fourier.dtype);
  const std::int64_t real_bytes = fourier.size() * itemsize(fourier.dtype) / 2;
  Array source(fourier.form == Form::from_real ? real_bytes : complex_bytes);
  Array result(fourier.form == Form::to_real ? real_bytes : complex_bytes);
  Array& input = fourier.form == Form::to_real ? result : source;
  Array& terms = fourier.form == Form::to_real ? source : result;

  Handles unused{};
  VkFFTConfiguration config = configuration_for(fourier);
  config.physicalDevice = &unused.physical;
  config.device = &unused.device;
  config.queue = &unused.queue;
  config.commandPool = &unused.pool;
  config.fence = &unused.fence;
  config.inputBufferSize = &input.bytes;
  config.bufferSize = &terms.bytes;

  const auto application = std::make_unique<VkFFTApplication>();
  if (initializeVkFFT(application.get(), config) != VKFFT_SUCCESS) return std::nullopt;
  const std::unique_ptr<VkFFTApplication, void (*)(VkFFTApplication*)> guard(application.get(),
                                                                             deleteVkFFT);
  const bool is_inverse = config.makeInversePlanOnly != 0;
  const VkFFTPlan& plan = *(is_inverse ? guard->localFFTPlan_inverse : guard->localFFTPlan);
  // A long row of real numbers is taken as pairs, even if there is one left over.
  if (plan.multiUploadR2C != 0 && n % 2 != 0) return std::nullopt;
  // A convolution of several passes along the third axis lays a batch's entries over one another.
  if (guard->useBluesteinFFT[2] != 0 && plan.numAxisUploads[2] > 1 && fourier.batch > 1)
    return std::nullopt;

  Script script{.setup = std::exchange(device.steps, {})};
  VkFFTLaunchParams launch{
      .commandBuffer = &unused.commands, .buffer = &terms.handle, .inputBuffer = &input.handle};
  if (VkFFTAppend(application.get(), is_inverse ? 1 : -1, &launch) != VKFFT_SUCCESS)
    return std::nullopt;
  for (auto& step : device.steps) script.passes.push_back(std::get<Script::Pass>(std::move(step)));
  script.array_bytes = std::move(device.array_bytes);
  return script;
}

}  // namespace plait::vulkan

#else

namespace plait::vulkan {

bool has_vkfft() { return false; }

std::optional<Script> ask_vkfft(const kernel::Fourier& /*fourier*/, const gpu::Limits& /*limits*/) {
  return std::nullopt;
}

}  // namespace plait::vulkan

#endif

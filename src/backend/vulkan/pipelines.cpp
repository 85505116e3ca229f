#include "backend/vulkan/pipelines.h"

#include <cstring>
#include <vector>

#include "backend/vulkan/glsl.h"
#include "backend/vulkan/strict_floats.h"
#include "base/fail.h"

namespace plait::vulkan {
namespace {

constexpr std::string_view kDoing = "making a pipeline";

}  // namespace

Pipelines::Pipelines(const LogicalDevice& device) : device_(device) {
  const VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                             VK_SHADER_STAGE_COMPUTE_BIT};
  set_layout_ = device.make(api_.create_set_layout, api_.destroy_set_layout,
                            {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                             .bindingCount = 1,
                             .pBindings = &binding},
                            kDoing);
  VkDescriptorSetLayout sets = set_layout();
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                   static_cast<std::uint32_t>(device.capabilities.push_bytes)};
  layout_ = device.make(api_.create_layout, api_.destroy_layout,
                        {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                         .setLayoutCount = 1,
                         .pSetLayouts = &sets,
                         .pushConstantRangeCount = 1,
                         .pPushConstantRanges = &pushed},
                        kDoing);
}

Owned<VkPipelineCache> Pipelines::make_cache(std::string_view data) const {
  return device_.make(api_.create_cache, api_.destroy_cache,
                      {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                       .initialDataSize = data.size(),
                       .pInitialData = data.data()},
                      kDoing);
}

Owned<VkPipeline> Pipelines::make_pipeline(std::span<const std::uint32_t> spirv,
                                           VkPipelineCache cache, Author author) const {
  const auto shader = device_.make(api_.create_shader, api_.destroy_shader,
                                   {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                    .codeSize = spirv.size_bytes(),
                                    .pCode = spirv.data()},
                                   kDoing);
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = layout()};
  const gpu::Limits& limits = device_.capabilities.limits;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo warp{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      static_cast<std::uint32_t>(limits.warp)};
  if (limits.has_shuffles && author == Author::emitter) {
    info.stage.pNext = &warp;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(api_.create_pipelines(device_.handle, cache, 1, &info, nullptr, &pipeline), kDoing);
  return {pipeline, {device_.handle, api_.destroy_pipeline}};
}

std::string Pipelines::identity() const {
  return text("{}, {}, subgroups of {}", glslang_version(), device_.capabilities.driver,
              device_.capabilities.limits.warp);
}

gpu::Compiled Pipelines::compile(const std::string& source, Author author) const {
  std::vector<std::uint32_t> words = compile_glsl(source);
  if (author == Author::emitter) words = with_strict_floats(words, device_.capabilities);
  const Owned<VkPipelineCache> cache = make_cache({});
  auto pipeline = std::make_unique<Pipeline>(make_pipeline(words, cache.get(), author));
  words.insert(words.begin(), words.size());

  std::string binary(reinterpret_cast<const char*>(words.data()), std::span(words).size_bytes());
  const std::size_t start = binary.size();
  std::size_t size = 0;
  check(api_.cache_data(device_.handle, cache.get(), &size, nullptr), kDoing);
  binary.resize(start + size);
  check(api_.cache_data(device_.handle, cache.get(), &size, &binary[start]), kDoing);
  binary.resize(start + size);
  return {std::move(binary), std::move(pipeline)};
}

std::unique_ptr<Pipeline> Pipelines::load(std::string_view binary, Author author) const {
  std::uint32_t count = 0;
  std::memcpy(&count, binary.data(), sizeof count);
  std::vector<std::uint32_t> spirv(count);
  std::memcpy(spirv.data(), &binary[sizeof count], count * sizeof count);
  const std::string data(binary.substr((count + 1) * sizeof count));  // A copy, which is aligned.
  return std::make_unique<Pipeline>(make_pipeline(spirv, make_cache(data).get(), author));
}

}  // namespace plait::vulkan

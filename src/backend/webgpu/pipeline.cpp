#include "backend/webgpu/pipeline.h"

#include "base/arithmetic.h"
#include "base/fail.h"

namespace plait::webgpu {
namespace {

constexpr std::string_view kCompiling = "compiling";

Owned<WGPUBindGroupLayout> make_group_layout(const LogicalDevice& device,
                                             std::span<const Binding> bindings,
                                             std::size_t argument_bytes) {
  if (std::ssize(bindings) > device.capabilities.max_buffers) {
    fail<DeviceError>("webgpu: a kernel's {} buffers are past the limit of {}", bindings.size(),
                      device.capabilities.max_buffers);
  }
  std::vector<WGPUBindGroupLayoutEntry> entries;
  const auto add = [&](WGPUBufferBindingType type) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = type}});
  };
  for (const Binding& binding : bindings) {
    add(binding.writes ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_ReadOnlyStorage);
  }
  if (argument_bytes > 0 && !are_pushed(argument_bytes, device.capabilities)) {
    add(WGPUBufferBindingType_Uniform);
  }
  return device.make(device.api.create_group_layout, device.api.release_group_layout,
                     {.entryCount = entries.size(), .entries = entries.data()}, kCompiling);
}

Owned<WGPUComputePipeline> make_pipeline(const LogicalDevice& device, std::string_view wgsl,
                                         WGPUBindGroupLayout group_layout,
                                         std::size_t argument_bytes) {
  const Api& api = device.api;
  const WGPUShaderSourceWGSL source{{nullptr, WGPUSType_ShaderSourceWGSL}, view_of(wgsl)};
  const auto shader = device.make(api.create_shader, api.release_shader,
                                  {.nextInChain = &source.chain}, kCompiling);

  const bool pushes = argument_bytes > 0 && are_pushed(argument_bytes, device.capabilities);
  const WGPUPushConstantRange range{WGPUShaderStage_Compute, 0,
                                    static_cast<std::uint32_t>(passed_bytes(argument_bytes))};
  const WGPUPipelineLayoutExtras extras{
      {nullptr, type_of(WGPUSType_PipelineLayoutExtras)}, 1, &range};
  const auto layout = device.make(api.create_layout, api.release_layout,
                                  {.nextInChain = pushes ? &extras.chain : nullptr,
                                   .bindGroupLayoutCount = 1,
                                   .bindGroupLayouts = &group_layout},
                                  kCompiling);
  return device.make(api.create_pipeline, api.release_pipeline,
                     {.layout = layout.get(),
                      .compute = {.module = shader.get(), .entryPoint = {nullptr, WGPU_STRLEN}}},
                     kCompiling);
}

}  // namespace

std::int64_t passed_bytes(std::size_t argument_bytes) {
  return round_up(static_cast<std::int64_t>(sizeof(Preamble) + argument_bytes), 8);
}

bool are_pushed(std::size_t argument_bytes, const Capabilities& capabilities) {
  return passed_bytes(argument_bytes) <= capabilities.push_bytes;
}

Pipeline::Pipeline(const LogicalDevice& device, std::string_view wgsl,
                   std::span<const Binding> bindings, std::size_t argument_bytes)
    : group_layout(make_group_layout(device, bindings, argument_bytes)),
      handle(make_pipeline(device, wgsl, group_layout.get(), argument_bytes)) {}

}  // namespace plait::webgpu

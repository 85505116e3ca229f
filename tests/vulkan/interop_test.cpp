#include <plait/detail/dlpack_abi.h>

#include <array>

#include "backend/vulkan/glsl.h"
#include "backend/vulkan/logical_device.h"
#include "support/device_test.h"

namespace plait::test {
namespace {

using vulkan::check;

/// A user's own use of Vulkan, through nothing of plait's but the public handles.
class VulkanInterop : public DeviceTest {
 protected:
  template <class Info, class Handle>
  vulkan::Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                                Handle*),
                             typename vulkan::Destroyer<Handle>::Function destroy,
                             const std::type_identity_t<Info>& info) {
    VkDevice device = vulkan::handles("vulkan").device;
    Handle made = VK_NULL_HANDLE;
    check(create(device, &info, nullptr, &made), "making");
    return {made, {device, destroy}};
  }

  /// The commands last until the test ends, and nothing waits for them before that.
  void submit(const std::function<void(VkCommandBuffer)>& record) {
    const vulkan::Api& api = vulkan::Api::get();
    const vulkan::Handles handles = vulkan::handles("vulkan");
    pool_ = make(api.create_command_pool, api.destroy_command_pool,
                 {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                  .queueFamilyIndex = handles.queue_family});
    const VkCommandBufferAllocateInfo wanted{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool_.get(),
        .commandBufferCount = 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    check(api.allocate_commands(handles.device, &wanted, &commands), "allocating");
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(api.begin_commands(commands, &begin), "beginning");
    record(commands);
    check(api.end_commands(commands), "ending");
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands};
    vulkan::use_queue("vulkan", [&] {
      check(api.submit(handles.queue, 1, &info, VK_NULL_HANDLE), "submitting");
    });
  }

  static void copy_floats(VkCommandBuffer commands, void* to, const void* from,
                          VkDeviceSize count) {
    const vulkan::BufferPlace source = vulkan::buffer_at("vulkan", from);
    const vulkan::BufferPlace target = vulkan::buffer_at("vulkan", to);
    const VkBufferCopy region{source.offset, target.offset, count * sizeof(float)};
    vulkan::Api::get().copy_buffer(commands, source.buffer, target.buffer, 1, &region);
  }

 private:
  vulkan::Owned<VkCommandPool> pool_;
};

PLAIT_SUITE_ON(UsersVulkan, VulkanInterop, "vulkan");

TEST_P(UsersVulkan, AShaderRunsBetweenTwoOperations) {
  const vulkan::Api& api = vulkan::Api::get();
  const std::vector<std::uint32_t> spirv = vulkan::compile_glsl(R"(#version 460
    #extension GL_EXT_buffer_reference : require
    layout(local_size_x = 4) in;
    layout(buffer_reference) buffer Floats { float at[]; };
    layout(push_constant) uniform Addresses { Floats y, x; };
    void main() { y.at[gl_LocalInvocationID.x] += x.at[gl_LocalInvocationID.x]; })");
  const auto shader = make(
      api.create_shader, api.destroy_shader,
      {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, spirv.size() * 4, spirv.data()});
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, 16};
  const auto layout = make(api.create_layout, api.destroy_layout,
                           {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                            .pushConstantRangeCount = 1,
                            .pPushConstantRanges = &pushed});
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                VK_SHADER_STAGE_COMPUTE_BIT, shader.get(), "main"},
      .layout = layout.get()};
  VkDevice device = vulkan::handles("vulkan").device;
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(api.create_pipelines(device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline), "compiling");
  const vulkan::Owned<VkPipeline> owner(pipeline, {device, api.destroy_pipeline});

  const Tensor x = flip(arange(4, float32) * 10);
  Tensor y = ones({4});
  const Tensor earlier = y;
  const std::array<const void*, 2> addresses{mutable_native_pointer(y), native_pointer(x)};
  submit([&](VkCommandBuffer commands) {
    api.bind_pipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    api.push_constants(commands, layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, 16,
                       static_cast<const void*>(addresses.data()));
    api.dispatch(commands, 1, 1, 1);
  });
  EXPECT_HOLDS(y, {31, 21, 11, 1});
  EXPECT_HOLDS(y * 2, {62, 42, 22, 2});
  EXPECT_HOLDS(earlier, {1, 1, 1, 1});
}

TEST_P(UsersVulkan, ATensorIsAPlaceInABuffer) {
  const Tensor x = counting({4}, float32);
  Tensor y = zeros({3});
  void* to = mutable_native_pointer(y);
  const float* from = static_cast<const float*>(native_pointer(x)) + 1;
  submit([&](VkCommandBuffer commands) { copy_floats(commands, to, from, 2); });
  EXPECT_HOLDS(y + 1, {2, 3, 1});

  EXPECT_FAILS(ValueError, "in no tensor of vulkan:0", vulkan::buffer_at("vulkan", nullptr));
  EXPECT_FAILS(DeviceError, "handles: cpu is not a Vulkan device", vulkan::handles("cpu"));
}

/// A race on purpose. CTest runs it alone, to see that the validation layer would report one.
TEST_P(UsersVulkan, DISABLED_TwoCopiesRace) {
  Tensor y = ones({2});
  auto* at = static_cast<float*>(mutable_native_pointer(y));
  submit([&](VkCommandBuffer commands) {
    for (int i = 0; i < 2; ++i) copy_floats(commands, at, at + 1, 1);
  });
  EXPECT_HOLDS(y, {1, 1});
}

TEST_P(UsersVulkan, AnotherLibrarysTensorIsNotTakenThroughDLPack) {
  std::array<std::int64_t, 1> shape{1};
  dlpack::Managed managed{};
  managed.major = 1;
  managed.view = {shape.data(), dlpack::place_of("vulkan"), 1, {2, 32, 1}, shape.data()};
  EXPECT_FAILS(DeviceError, "another library's memory on vulkan",
               from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(&managed)));
}

}  // namespace
}  // namespace plait::test

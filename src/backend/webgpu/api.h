// The calls of webgpu.h and wgpu.h that plait makes, found at run time.
#pragma once

#include <wgpu.h>

#include <memory>
#include <string>
#include <string_view>

#include "os/shared_library.h"

namespace plait::webgpu {

/// Holds one reference to an object.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

struct Api {
  /// Throws DeviceError if wgpu-native is absent, and in a child of fork.
  static const Api& get();
  static bool is_forked();

  SharedLibrary library;
  WGPUInstance instance = nullptr;

  PLAIT_FUNCTION(create_instance, wgpuCreateInstance);
  PLAIT_FUNCTION(adapters, wgpuInstanceEnumerateAdapters);
  PLAIT_FUNCTION(adapter_info, wgpuAdapterGetInfo);
  PLAIT_FUNCTION(free_adapter_info, wgpuAdapterInfoFreeMembers);
  PLAIT_FUNCTION(adapter_limits, wgpuAdapterGetLimits);
  PLAIT_FUNCTION(adapter_has, wgpuAdapterHasFeature);
  PLAIT_FUNCTION(request_device, wgpuAdapterRequestDevice);
  PLAIT_FUNCTION(release_device, wgpuDeviceRelease);
  PLAIT_FUNCTION(queue_of, wgpuDeviceGetQueue);
  PLAIT_FUNCTION(release_queue, wgpuQueueRelease);
  PLAIT_FUNCTION(poll, wgpuDevicePoll);

  PLAIT_FUNCTION(create_buffer, wgpuDeviceCreateBuffer);
  PLAIT_FUNCTION(release_buffer, wgpuBufferRelease);
  PLAIT_FUNCTION(write_buffer, wgpuQueueWriteBuffer);
  PLAIT_FUNCTION(map, wgpuBufferMapAsync);
  PLAIT_FUNCTION(mapped_range, wgpuBufferGetConstMappedRange);
  PLAIT_FUNCTION(unmap, wgpuBufferUnmap);

  PLAIT_FUNCTION(create_shader, wgpuDeviceCreateShaderModule);
  PLAIT_FUNCTION(release_shader, wgpuShaderModuleRelease);
  PLAIT_FUNCTION(create_group_layout, wgpuDeviceCreateBindGroupLayout);
  PLAIT_FUNCTION(release_group_layout, wgpuBindGroupLayoutRelease);
  PLAIT_FUNCTION(create_layout, wgpuDeviceCreatePipelineLayout);
  PLAIT_FUNCTION(release_layout, wgpuPipelineLayoutRelease);
  PLAIT_FUNCTION(create_pipeline, wgpuDeviceCreateComputePipeline);
  PLAIT_FUNCTION(release_pipeline, wgpuComputePipelineRelease);
  PLAIT_FUNCTION(create_group, wgpuDeviceCreateBindGroup);
  PLAIT_FUNCTION(release_group, wgpuBindGroupRelease);

  PLAIT_FUNCTION(create_encoder, wgpuDeviceCreateCommandEncoder);
  PLAIT_FUNCTION(release_encoder, wgpuCommandEncoderRelease);
  PLAIT_FUNCTION(copy_buffer, wgpuCommandEncoderCopyBufferToBuffer);
  PLAIT_FUNCTION(begin_pass, wgpuCommandEncoderBeginComputePass);
  PLAIT_FUNCTION(set_pipeline, wgpuComputePassEncoderSetPipeline);
  PLAIT_FUNCTION(set_group, wgpuComputePassEncoderSetBindGroup);
  PLAIT_FUNCTION(push_constants, wgpuComputePassEncoderSetPushConstants);
  PLAIT_FUNCTION(dispatch, wgpuComputePassEncoderDispatchWorkgroups);
  PLAIT_FUNCTION(end_pass, wgpuComputePassEncoderEnd);
  PLAIT_FUNCTION(release_pass, wgpuComputePassEncoderRelease);
  PLAIT_FUNCTION(finish, wgpuCommandEncoderFinish);
  PLAIT_FUNCTION(release_commands, wgpuCommandBufferRelease);
  PLAIT_FUNCTION(submit, wgpuQueueSubmit);
  PLAIT_FUNCTION(on_work_done, wgpuQueueOnSubmittedWorkDone);
};

inline WGPUSType type_of(WGPUNativeSType type) { return static_cast<WGPUSType>(type); }
inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }
std::string string_of(WGPUStringView view);

}  // namespace plait::webgpu

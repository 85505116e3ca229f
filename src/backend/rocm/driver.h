// The HIP runtime, loaded at run time.
#pragma once

#include <array>
#include <string_view>

#include "backend/rocm/libraries.h"
#include "backend/stream/driver.h"

namespace plait::rocm {

/// As backend/stream/driver.h describes it.
struct Api {
  using Result = hip::Error;
  using Context = int;  // HIP has deprecated its contexts: a thread has a current device instead.
  using Stream = hip::Stream;
  using Event = hip::Event;
  using Module = hip::Module;
  using Function = hip::Function;
  using Pointer = void*;
  using Graph = hip::Graph;
  using Executable = hip::Executable;

  static constexpr std::string_view kName = "rocm";
  static constexpr bool kHasBallots = false;
  static constexpr auto kSuccess = hip::hipSuccess;
  static constexpr auto kOutOfMemory = hip::hipErrorOutOfMemory;
  static constexpr auto kNotReady = hip::hipErrorNotReady;
  static constexpr auto kNonBlocking = hip::hipStreamNonBlocking;
  static constexpr auto kTimed = hip::hipEventDefault;
  static constexpr auto kUntimed = hip::hipEventDisableTiming;
  static constexpr auto kRelaxedCapture = hip::hipStreamCaptureModeRelaxed;
  static constexpr auto kWarp = hip::hipDeviceAttributeWarpSize;
  static constexpr auto kBlockThreads = hip::hipDeviceAttributeMaxThreadsPerBlock;
  static constexpr auto kBlockSharedBytes = hip::hipDeviceAttributeMaxSharedMemoryPerBlock;
  static constexpr auto kProcessors = hip::hipDeviceAttributeMultiprocessorCount;
  static constexpr auto kProcessorThreads = hip::hipDeviceAttributeMaxThreadsPerMultiProcessor;

  /// Throws DeviceError if the runtime is missing or too old, or finds no GPU.
  Api();

  int major_version() const;

  static Result retain_context(Context* context, int device) {
    *context = device;
    return kSuccess;
  }
  static void release_context(int /*device*/) {}

  Result enter(Context context, Context* outer) const;
  void leave(Context outer) const { set_device(outer); }

  Result allocate(void** memory, std::size_t bytes) const;

  static std::array<void*, 5> pack(void* arguments, std::size_t* size);

  /// The runtime's own number, which has its patch level too.
  int version = 0;
  int device_count = 0;

  SharedLibrary library;
  PLAIT_HIP_FUNCTION(get_version, hipRuntimeGetVersion);
  PLAIT_HIP_FUNCTION(describe, hipGetErrorString);
  PLAIT_HIP_FUNCTION(take_last_error, hipGetLastError);
  PLAIT_HIP_FUNCTION(count_devices, hipGetDeviceCount);
  PLAIT_HIP_FUNCTION(get_device, hipGetDevice);
  PLAIT_HIP_FUNCTION(set_device, hipSetDevice);
  PLAIT_HIP_FUNCTION(device_name, hipDeviceGetName);
  PLAIT_HIP_FUNCTION(device_memory, hipDeviceTotalMem);
  PLAIT_HIP_FUNCTION(device_attribute, hipDeviceGetAttribute);
  PLAIT_HIP_FUNCTION(device_properties, hipGetDevicePropertiesR0600);
  PLAIT_HIP_FUNCTION(wait_for_context, hipDeviceSynchronize);
  PLAIT_HIP_FUNCTION(create_stream, hipStreamCreateWithFlags);
  PLAIT_HIP_FUNCTION(destroy_stream, hipStreamDestroy);
  PLAIT_HIP_FUNCTION(wait_for_stream, hipStreamSynchronize);
  PLAIT_HIP_FUNCTION(query_stream, hipStreamQuery);
  PLAIT_HIP_FUNCTION(order_stream, hipStreamWaitEvent);
  PLAIT_HIP_FUNCTION(create_event, hipEventCreateWithFlags);
  PLAIT_HIP_FUNCTION(destroy_event, hipEventDestroy);
  PLAIT_HIP_FUNCTION(record_event, hipEventRecord);
  PLAIT_HIP_FUNCTION(wait_for_event, hipEventSynchronize);
  PLAIT_HIP_FUNCTION(query_event, hipEventQuery);
  PLAIT_HIP_FUNCTION(elapsed_time, hipEventElapsedTime);
  PLAIT_HIP_FUNCTION(add_callback, hipStreamAddCallback);
  PLAIT_HIP_FUNCTION(allocate_on_device, hipMalloc);
  PLAIT_HIP_FUNCTION(free, hipFree);
  PLAIT_HIP_FUNCTION(allocate_pinned, hipHostMalloc);
  PLAIT_HIP_FUNCTION(free_pinned, hipHostFree);
  PLAIT_HIP_FUNCTION(copy_to_device, hipMemcpyHtoDAsync);
  PLAIT_HIP_FUNCTION(copy_to_host, hipMemcpyDtoHAsync);
  PLAIT_HIP_FUNCTION(load_module, hipModuleLoadData);
  PLAIT_HIP_FUNCTION(unload_module, hipModuleUnload);
  PLAIT_HIP_FUNCTION(module_function, hipModuleGetFunction);
  PLAIT_HIP_FUNCTION(launch, hipModuleLaunchKernel);
  PLAIT_HIP_FUNCTION(begin_capture, hipStreamBeginCapture);
  PLAIT_HIP_FUNCTION(end_capture, hipStreamEndCapture);
  PLAIT_HIP_FUNCTION(destroy_graph, hipGraphDestroy);
  PLAIT_HIP_FUNCTION(instantiate, hipGraphInstantiateWithFlags);
  PLAIT_HIP_FUNCTION(destroy_executable, hipGraphExecDestroy);
  PLAIT_HIP_FUNCTION(launch_graph, hipGraphLaunch);
};

using Driver = stream::Driver<Api>;

}  // namespace plait::rocm

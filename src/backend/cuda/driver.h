// The CUDA driver API, loaded at run time.
#pragma once

#include <array>
#include <bit>
#include <string_view>

#include "backend/cuda/driver_abi.h"
#include "backend/cuda/toolkit.h"
#include "backend/stream/queue.h"

namespace plait::cuda {

/// As backend/stream/driver.h describes it.
struct Api {
  using Result = CUresult;
  using Context = CUcontext;
  using Stream = CUstream;
  using Event = CUevent;
  using Module = CUmodule;
  using Function = CUfunction;
  using Pointer = CUdeviceptr;
  using Graph = CUgraph;
  using Executable = CUgraphExec;

  static constexpr std::string_view kName = "cuda";
  static constexpr bool kHasBallots = true;
  static constexpr auto kSuccess = CUDA_SUCCESS;
  static constexpr auto kOutOfMemory = CUDA_ERROR_OUT_OF_MEMORY;
  static constexpr auto kNotReady = CUDA_ERROR_NOT_READY;
  static constexpr auto kNonBlocking = CU_STREAM_NON_BLOCKING;
  static constexpr auto kTimed = CU_EVENT_DEFAULT;
  static constexpr auto kUntimed = CU_EVENT_DISABLE_TIMING;
  static constexpr auto kRelaxedCapture = CU_STREAM_CAPTURE_MODE_RELAXED;
  static constexpr auto kWarp = CU_DEVICE_ATTRIBUTE_WARP_SIZE;
  static constexpr auto kBlockThreads = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  static constexpr auto kBlockSharedBytes = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK;
  static constexpr auto kProcessors = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
  static constexpr auto kProcessorThreads = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;

  Api();

  const char* describe(Result result) const;
  /// The newest CUDA whose programs it runs.
  Version cuda_version() const;

  /// The driver keeps a stack of contexts, and so knows the outer one itself.
  Result enter(Context context, Context* /*outer*/) const { return push_context(context); }
  void leave(Context outer) const { pop_context(&outer); }

  static std::array<void*, 5> pack(void* arguments, std::size_t* size) {
    const auto tag = [](std::uintptr_t number) { return std::bit_cast<void*>(number); };
    return {tag(CU_LAUNCH_PARAM_BUFFER_POINTER), arguments, tag(CU_LAUNCH_PARAM_BUFFER_SIZE), size,
            tag(CU_LAUNCH_PARAM_END)};
  }

  /// From Hopper on, for a kernel that itself waits for the last one. That hides most of the gap
  /// between them. Letting it start sooner than the last one's blocks end makes decoding slower.
  Result launch_early(Function function, unsigned blocks, unsigned threads, unsigned shared_bytes,
                      Stream stream, void** arguments) const;

  SharedLibrary library;
  PLAIT_FUNCTION(init, cuInit);
  PLAIT_FUNCTION(version, cuDriverGetVersion);
  PLAIT_FUNCTION(error_string, cuGetErrorString);
  PLAIT_FUNCTION(device_count, cuDeviceGetCount);
  PLAIT_FUNCTION(find_device, cuDeviceGet);
  PLAIT_FUNCTION(device_name, cuDeviceGetName);
  PLAIT_FUNCTION(device_memory, cuDeviceTotalMem_v2);
  PLAIT_FUNCTION(device_attribute, cuDeviceGetAttribute);
  PLAIT_FUNCTION(retain_context, cuDevicePrimaryCtxRetain);
  PLAIT_FUNCTION(release_context, cuDevicePrimaryCtxRelease_v2);
  PLAIT_FUNCTION(push_context, cuCtxPushCurrent_v2);
  PLAIT_FUNCTION(pop_context, cuCtxPopCurrent_v2);
  PLAIT_FUNCTION(create_stream, cuStreamCreate);
  PLAIT_FUNCTION(destroy_stream, cuStreamDestroy_v2);
  PLAIT_FUNCTION(wait_for_stream, cuStreamSynchronize);
  PLAIT_FUNCTION(query_stream, cuStreamQuery);
  PLAIT_FUNCTION(order_stream, cuStreamWaitEvent);
  PLAIT_FUNCTION(wait_for_context, cuCtxSynchronize);
  PLAIT_FUNCTION(query_event, cuEventQuery);
  PLAIT_FUNCTION(create_event, cuEventCreate);
  PLAIT_FUNCTION(destroy_event, cuEventDestroy_v2);
  PLAIT_FUNCTION(record_event, cuEventRecord);
  PLAIT_FUNCTION(wait_for_event, cuEventSynchronize);
  PLAIT_FUNCTION(elapsed_time, cuEventElapsedTime);
  PLAIT_FUNCTION(add_callback, cuStreamAddCallback);
  PLAIT_FUNCTION(allocate, cuMemAlloc_v2);
  PLAIT_FUNCTION(free, cuMemFree_v2);
  PLAIT_FUNCTION(allocate_pinned, cuMemHostAlloc);
  PLAIT_FUNCTION(free_pinned, cuMemFreeHost);
  PLAIT_FUNCTION(copy_to_device, cuMemcpyHtoDAsync_v2);
  PLAIT_FUNCTION(copy_to_host, cuMemcpyDtoHAsync_v2);
  PLAIT_FUNCTION(copy_on_device, cuMemcpyDtoDAsync_v2);
  PLAIT_FUNCTION(load_module, cuModuleLoadData);
  PLAIT_FUNCTION(unload_module, cuModuleUnload);
  PLAIT_FUNCTION(module_function, cuModuleGetFunction);
  PLAIT_FUNCTION(set_function_attribute, cuFuncSetAttribute);
  PLAIT_FUNCTION(launch, cuLaunchKernel);
  PLAIT_FUNCTION(begin_capture, cuStreamBeginCapture_v2);
  PLAIT_FUNCTION(end_capture, cuStreamEndCapture);
  PLAIT_FUNCTION(destroy_graph, cuGraphDestroy);
  PLAIT_FUNCTION(instantiate, cuGraphInstantiateWithFlags);
  PLAIT_FUNCTION(destroy_executable, cuGraphExecDestroy);
  PLAIT_FUNCTION(launch_graph, cuGraphLaunch);
};

using Driver = stream::Driver<Api>;
using Queue = stream::Queue<Api>;

template <class Handle, class Result = CUresult>
using Owned = stream::Owned<Handle, Result>;

inline CUdeviceptr device_pointer(const void* memory, std::int64_t offset = 0) {
  return Driver::pointer(memory, offset);
}

}  // namespace plait::cuda

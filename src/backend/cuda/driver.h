// The CUDA driver API, loaded at run time.
#pragma once

#include <cuda.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "backend/cuda/toolkit.h"
#include "base/immortal.h"

namespace plait::cuda {

struct Driver {
  /// Loads and starts the driver on first use. Throws DeviceError, as it does in a child of fork.
  static const Driver& get();

  /// Whether this process is a child of one that had started the driver.
  static bool is_forked();

  /// Throws DeviceError, or OutOfMemoryError, unless the result is a success.
  void check(CUresult result, std::string_view doing) const;

  int major_version() const;

  /// Waits for a stream or an event. Within an InterruptScope it polls, so that it can stop.
  void await(CUstream stream) const;
  void await(CUevent event) const;

  SharedLibrary library;
  PLAIT_FUNCTION(init, cuInit);
  PLAIT_FUNCTION(version, cuDriverGetVersion);
  PLAIT_FUNCTION(error_string, cuGetErrorString);
  PLAIT_FUNCTION(device_count, cuDeviceGetCount);
  PLAIT_FUNCTION(device, cuDeviceGet);
  PLAIT_FUNCTION(device_name, cuDeviceGetName);
  PLAIT_FUNCTION(device_memory, cuDeviceTotalMem);
  PLAIT_FUNCTION(device_attribute, cuDeviceGetAttribute);
  PLAIT_FUNCTION(retain_context, cuDevicePrimaryCtxRetain);
  PLAIT_FUNCTION(release_context, cuDevicePrimaryCtxRelease);
  PLAIT_FUNCTION(push_context, cuCtxPushCurrent);
  PLAIT_FUNCTION(pop_context, cuCtxPopCurrent);
  PLAIT_FUNCTION(create_stream, cuStreamCreate);
  PLAIT_FUNCTION(destroy_stream, cuStreamDestroy);
  PLAIT_FUNCTION(wait_for_stream, cuStreamSynchronize);
  PLAIT_FUNCTION(query_stream, cuStreamQuery);
  PLAIT_FUNCTION(order_stream, cuStreamWaitEvent);
  PLAIT_FUNCTION(wait_for_context, cuCtxSynchronize);
  PLAIT_FUNCTION(query_event, cuEventQuery);
  PLAIT_FUNCTION(create_event, cuEventCreate);
  PLAIT_FUNCTION(destroy_event, cuEventDestroy);
  PLAIT_FUNCTION(record_event, cuEventRecord);
  PLAIT_FUNCTION(wait_for_event, cuEventSynchronize);
  PLAIT_FUNCTION(allocate, cuMemAlloc);
  PLAIT_FUNCTION(free, cuMemFree);
  PLAIT_FUNCTION(allocate_pinned, cuMemHostAlloc);
  PLAIT_FUNCTION(free_pinned, cuMemFreeHost);
  PLAIT_FUNCTION(copy_to_device, cuMemcpyHtoDAsync);
  PLAIT_FUNCTION(copy_to_host, cuMemcpyDtoHAsync);
  PLAIT_FUNCTION(copy_on_device, cuMemcpyDtoDAsync);
  PLAIT_FUNCTION(load_module, cuModuleLoadData);
  PLAIT_FUNCTION(unload_module, cuModuleUnload);
  PLAIT_FUNCTION(module_function, cuModuleGetFunction);
  PLAIT_FUNCTION(launch, cuLaunchKernel);
};

/// Owns a handle of one of NVIDIA's libraries, and knows the function that ends it.
template <class Handle, class Result = CUresult>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Result (*)(Handle)>;

/// A device's primary context, which other CUDA code in the process shares, and plait's stream in
/// it.
class Queue : Pinned {
 public:
  explicit Queue(CUdevice device);
  ~Queue();

  CUcontext context() const { return context_; }
  CUstream stream() const { return stream_.get(); }

  /// Makes the context current while it lives, and then restores the thread's own.
  class Scope : Pinned {
   public:
    explicit Scope(const Queue& queue);
    ~Scope();

   private:
    const Driver& driver_;
  };

 private:
  const Driver& driver_;
  CUdevice device_;
  CUcontext context_ = nullptr;
  Owned<CUstream> stream_;
};

inline CUdeviceptr device_pointer(const void* memory, std::int64_t offset = 0) {
  return reinterpret_cast<CUdeviceptr>(memory) + offset;
}

}  // namespace plait::cuda

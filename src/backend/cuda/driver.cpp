#include "backend/cuda/driver.h"

#include "base/fail.h"

namespace plait::cuda {

Api::Api() : library("the NVIDIA driver", std::array<std::string, 1>{"libcuda.so.1"}) {
  if (const Result result = init(0); result != kSuccess)
    fail<DeviceError>("cuda: starting the driver: {}", describe(result));
}

const char* Api::describe(Result result) const {
  const char* reason = nullptr;
  return error_string(result, &reason) == kSuccess ? reason : "an unknown error";
}

/// Older drivers, which know no such GPU, lack the call.
CUresult Api::launch_early(Function function, unsigned blocks, unsigned threads,
                           unsigned shared_bytes, Stream stream, void** arguments) const {
  struct Call {
    const SharedLibrary& library;
    PLAIT_FUNCTION(launch, cuLaunchKernelEx);
  };
  static const Call call{library};
  CUlaunchAttribute overlap{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  const CUlaunchConfig config{{blocks, 1, 1}, {threads, 1, 1}, shared_bytes, stream, &overlap, 1};
  return call.launch(&config, function, nullptr, arguments);
}

Version Api::cuda_version() const {
  int number = 0;
  version(&number);  // It fails only for a null pointer.
  return {number / 1000, number % 1000 / 10};
}

}  // namespace plait::cuda

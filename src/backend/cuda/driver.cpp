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

Version Api::cuda_version() const {
  int number = 0;
  version(&number);  // It fails only for a null pointer.
  return {number / 1000, number % 1000 / 10};
}

}  // namespace plait::cuda

// An NVIDIA driver whose GPUs can be listed and opened, but run nothing. FAKE_CUDA gives its
// version and then their compute capabilities, as in "12040 70 90".
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <vector>

#include "backend/cuda/driver_abi.h"

namespace abi = plait::cuda;

namespace {

std::vector<int> settings() {
  std::istringstream text(std::getenv("FAKE_CUDA"));
  return {std::istream_iterator<int>(text), {}};
}

template <class Value>
abi::CUresult answer(Value* to, Value value) {
  *to = value;
  return abi::CUDA_SUCCESS;
}

}  // namespace

extern "C" {

abi::CUresult cuDriverGetVersion(int* version) { return answer(version, settings()[0]); }
abi::CUresult cuDeviceGetCount(int* count) { return answer<int>(count, settings().size() - 1); }
abi::CUresult cuDeviceGet(int* device, int number) { return answer(device, number); }
abi::CUresult cuDeviceTotalMem_v2(std::size_t* bytes) { return answer(bytes, 1UL << 30U); }

abi::CUresult cuDeviceGetName(char* name, int room, int device) {
  std::snprintf(name, room, "Fake %d", settings()[device + 1]);
  return abi::CUDA_SUCCESS;
}

abi::CUresult cuDeviceGetAttribute(int* value, abi::CUdevice_attribute which, int device) {
  const int architecture = settings()[device + 1];
  return answer(value,
                which == abi::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? architecture / 10
                : which == abi::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? architecture % 10
                                                                             : 32);
}

// The others do nothing.
#define STUB(name) \
  abi::CUresult name() { return abi::CUDA_SUCCESS; }
#include "cuda_stubs.inc"
}

#include <array>

#include "backend/cuda/driver.h"
#include "backend/cuda/nvrtc.h"
#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_SUITE_ON(CudaInterop, DeviceTest, "cuda");

TEST_P(CudaInterop, AUsersKernelRunsBetweenTwoOperations) {
  using namespace cuda;
  const Driver& driver = Driver::get();
  const Queue shared_context(0);
  const Queue::Scope scope(shared_context);
  int major = 0;
  int minor = 0;
  driver.device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  driver.device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
  const std::string binary =
      Nvrtc::find(10 * major + minor, driver.cuda_version())
          .compile(R"(extern "C" __global__ void add(float* y, const float* x) {
                                               y[threadIdx.x] += x[threadIdx.x];
                                             })");
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  ASSERT_EQ(driver.load_module(&module, binary.data()), CUDA_SUCCESS);
  const Owned<CUmodule> owner(module, driver.unload_module);
  ASSERT_EQ(driver.module_function(&function, module, "add"), CUDA_SUCCESS);

  const Tensor x = flip(arange(4, float32) * 10);
  Tensor y = ones({4});
  const Tensor earlier = y;
  const void* in = native_pointer(x);
  void* out = mutable_native_pointer(y);
  std::array<void*, 2> arguments{static_cast<void*>(&out), static_cast<void*>(&in)};
  ASSERT_EQ(driver.launch(function, 1, 1, 1, 4, 1, 1, 0,
                          static_cast<CUstream>(native_stream("cuda")), arguments.data(), nullptr),
            CUDA_SUCCESS);
  EXPECT_HOLDS(y * 2, {62, 42, 22, 2});
  EXPECT_HOLDS(earlier, {1, 1, 1, 1});
}

}  // namespace
}  // namespace plait::test

// Which NVRTC is taken, among the fakes of tests/cuda/CMakeLists.txt.
#include <gmock/gmock.h>

#include <filesystem>
#include <vector>

#include "backend/cuda/nvrtc.h"
#include "support/expect.h"

namespace plait::test {
namespace {

using cuda::Nvrtc;

Nvrtc nvrtc_among(std::initializer_list<const char*> versions, int architecture,
                  cuda::Version driver) {
  const auto fakes =
      std::filesystem::canonical("/proc/self/exe").parent_path() / "../tests/cuda/fakes";
  std::vector<std::filesystem::path> folders;
  for (const char* version : versions) folders.push_back(fakes / version / "lib");
  return Nvrtc::find(architecture, driver, folders);
}

TEST(CudaLoading, TheNewestThatTheDriverRunsIsTakenWithItsBuiltins) {
  EXPECT_EQ(nvrtc_among({"12.98", "13.99"}, 90, {13, 0}).compile(""),
            "cubin 13.99 --gpu-architecture=sm_90a");
  EXPECT_EQ(nvrtc_among({"13.99", "12.98"}, 86, {12, 4}).compile(""),
            "cubin 12.98 --gpu-architecture=sm_86");
}

TEST(CudaLoading, OneThatKnowsTheGpuComesFirst) {
  EXPECT_EQ(nvrtc_among({"13.99", "12.1"}, 70, {13, 0}).compile(""),
            "cubin 12.1 --gpu-architecture=sm_70");
  EXPECT_EQ(nvrtc_among({"12.1", "12.98"}, 120, {13, 0}).compile(""),
            "cubin 12.98 --gpu-architecture=sm_120");
}

TEST(CudaLoading, AGpuThatIsTooNewGetsPtx) {
  const Nvrtc nvrtc = nvrtc_among({"12.1"}, 120, {12, 8});
  EXPECT_FALSE(nvrtc.knows_gpu());
  EXPECT_EQ(nvrtc.compile(""), "ptx 12.1 --gpu-architecture=compute_90");
}

TEST(CudaLoading, TheCauseIsNamed) {
  EXPECT_FAILS(DeviceError, "no longer compiles for compute capability 7.0; install NVRTC 12",
               nvrtc_among({"13.99"}, 70, {13, 0}));
  EXPECT_FAILS(DeviceError, "driver, of CUDA 12.4, is too old for NVRTC 13.99",
               nvrtc_among({"13.99"}, 90, {12, 4}));
  EXPECT_FAILS(DeviceError, "is too old for NVRTC 12.98", nvrtc_among({"12.98"}, 130, {12, 4}));
  EXPECT_FAILS(DeviceError,
               "compiler is missing; install NVRTC 12, as `pip install 'plait[cuda12]'` does",
               nvrtc_among({}, 90, {12, 4}));
  EXPECT_FAILS(DeviceError, "is of CUDA 11.8, and plait needs 12",
               nvrtc_among({"12.1"}, 80, {11, 8}));
}

}  // namespace
}  // namespace plait::test

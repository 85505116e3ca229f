// What plait does when HIP fails.
#include <chrono>

#include "backend/rocm/driver.h"
#include "fake_test.h"
#include "runtime/context.h"

namespace plait::test {
namespace {

/// A backend of its own can be started, broken and ended without harm to the registry's.
class RocmFailure : public FakeTest {
 protected:
  RocmFailure() {
    const runtime::Trace trace;
    synchronize(result_);
    program_ = std::get<kernel::Program>(trace.kernels().at(0));
  }

  void use_every_call() const {
    const auto backend = rocm::make_backend(0);
    const auto release = [&](kernel::Memory memory) { backend->free(memory, 8); };
    const std::unique_ptr<void, decltype(release)> memory(backend->allocate(8), release);
    std::array<std::byte, 8> bytes{};
    backend->upload(memory.get(), 0, bytes);
    backend->follow_other_streams();
    launch(*backend, program_);
    backend->download(bytes, memory.get(), 0);
    backend->precede(nullptr);
    backend->synchronize();
  }

  Tensor result_ = arange(4) + 1;
  kernel::Program program_;
};

TEST_F(RocmFailure, ARuntimeThatCannotServeSaysWhy) {
  fail_in("hipGetDeviceCount", fake::hipErrorInvalidValue);
  EXPECT_FAILS(DeviceError, "rocm: counting devices: an invalid call", rocm::Api());
  hip_.failures.clear();
  hip_.architectures.clear();
  EXPECT_FAILS(DeviceError, "HIP finds no AMD GPU", rocm::Api());
  hip_.version = 60'241'134;
  EXPECT_FAILS(DeviceError, "HIP 6.2 is too old: plait needs 6.3 or later", rocm::Api());
  EXPECT_FAILS(DeviceError, "cannot load ROCm's libhiprtc (libhiprtc.so.99: ",
               rocm::open_library("hiprtc", {99}));
}

TEST_F(RocmFailure, EachCallThatFailsIsReportedAndLeaksNothing) {
  use_every_call();
  const auto alive = hip_.alive;
  for (const auto& [call, message] : std::map<std::string, std::string>{
           {"hipDeviceGetAttribute", "rocm: asking about the device: an illegal address"},
           {"hipDeviceGetName", "asking for the device's name"},
           {"hipDeviceTotalMem", "asking for the device's memory"},
           {"hipGetDevicePropertiesR0600", "asking for the device's architecture"},
           {"hipGetDevice", "using the device"},
           {"hipSetDevice", "using the device"},
           {"hipStreamCreateWithFlags", "making a stream"},
           {"hipMalloc", "allocating"},
           {"hipHostMalloc", "pinning host memory"},
           {"hipEventCreateWithFlags", "making an event"},
           {"hipEventSynchronize", "waiting for a copy"},
           {"hipMemcpyHtoDAsync", "uploading"},
           {"hipEventRecord", "recording an event"},
           {"hiprtcCreateProgram", "hiprtc: "},
           {"hiprtcCompileProgram", "hiprtc: HIPRTC_ERROR_COMPILATION: kernel.cu:1:1: error: the"},
           {"hiprtcGetCodeSize", "hiprtc: "},
           {"hiprtcGetCode", "hiprtc: "},
           {"hipModuleLoadData", "loading a kernel"},
           {"hipModuleGetFunction", "finding a kernel"},
           {"hipDeviceSynchronize", "waiting for other streams"},
           {"hipModuleLaunchKernel", "launching a kernel"},
           {"hipMemcpyDtoHAsync", "downloading"},
           {"hipStreamWaitEvent", "ordering two streams"},
           {"hipStreamSynchronize", "waiting for the device"}}) {
    if (call.starts_with("hiprtc")) {
      fail_in(call, fake::HIPRTC_ERROR_COMPILATION);
    } else {
      fail_in(call, fake::hipErrorIllegalAddress);
    }
    EXPECT_TRUE(throws<DeviceError>([&] { use_every_call(); }, message)) << call;
    hip_.failures.clear();
    EXPECT_EQ(hip_.alive, alive) << call;
  }
}

TEST_F(RocmFailure, CachedMemoryIsGivenBackBeforeItRunsOut) {
  const Tensor x = asarray({1, 2});
  release_cached_memory("rocm");
  hip_.memory = 5 << 20;
  synchronize(arange(3 << 17));
  EXPECT_EQ(cached_memory("rocm"), 3 << 20);
  synchronize(arange(4 << 17));
  EXPECT_FAILS(OutOfMemoryError, "no room for 8388608 bytes on rocm:0",
               synchronize(arange(1 << 20)));
  EXPECT_EQ(rocm::Driver::get().take_last_error(), hip::hipSuccess);
  EXPECT_HOLDS(x + 1, {2, 3});
}

TEST_F(RocmFailure, NoRoomToPinIsOutOfMemory) {
  fail_in("hipHostMalloc", hip::hipErrorOutOfMemory);
  EXPECT_FAILS(OutOfMemoryError, "rocm: pinning host memory: out of memory", use_every_call());
}

TEST_F(RocmFailure, AValueThatFailedToLaunchIsNeverHandedOut) {
  const Tensor x = arange(3) * 3;
  fail_in("hipModuleLaunchKernel", fake::hipErrorIllegalAddress);
  EXPECT_FAILS(DeviceError, "launching a kernel", x.to("cpu"));
  hip_.failures.clear();
  EXPECT_HOLDS(x, {0, 3, 6});
}

TEST_F(RocmFailure, ALostDeviceFailsReadsAndStillFreesQuietly) {
  Tensor x = arange(3) * 3;
  eval(x);
  for (const char* call : {"hipEventSynchronize", "hipStreamSynchronize", "hipFree"})
    fail_in(call, fake::hipErrorIllegalAddress);
  EXPECT_FAILS(DeviceError, "an illegal address", x.to("cpu"));
  x = {};
  release_cached_memory("rocm");
  EXPECT_EQ(cached_memory("rocm"), 0);
  EXPECT_HOLDS(arange(2, "cpu") + 1, {1, 2});
  EXPECT_FAILS(DeviceError, "an illegal address", synchronize());
  EXPECT_NO_THROW(synchronize());
}

TEST_F(RocmFailure, AFailureOnTheSecondThreadIsThrownByEveryLaterWait) {
  const auto backend = make_deferring_backend();
  std::atomic<bool> has_failed = false;
  hip_.watch = [&, first = std::this_thread::get_id()](const std::string& call) {
    hip_.failures.clear();
    if (call != "hipModuleLaunchKernel" || std::this_thread::get_id() == first) return;
    fail_in(call, fake::hipErrorIllegalAddress);
    has_failed = true;
  };
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  EXPECT_FAILS(DeviceError, "launching a kernel", [&] {
    while (!has_failed && std::chrono::steady_clock::now() < deadline) launch(*backend, program_);
    backend->synchronize();
  }());
  EXPECT_FAILS(DeviceError, "launching a kernel", backend->synchronize());
  EXPECT_FAILS(DeviceError, "launching a kernel", launch(*backend, program_));
}

}  // namespace
}  // namespace plait::test

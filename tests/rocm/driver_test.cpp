// What plait asks of HIP when all goes well.
#include "backend/rocm/driver.h"

#include <gmock/gmock.h>
#include <plait/detail/dlpack_abi.h>

#include <chrono>
#include <numeric>

#include "fake_test.h"
#include "runtime/registry.h"
#include "support/scratch_folder.h"

namespace plait::test {
namespace {

using RocmDriver = FakeTest;

const rocm::Driver& driver() { return rocm::Driver::get(); }

dlpack::Managed& fields(DLManagedTensorVersioned* managed) {
  return *reinterpret_cast<dlpack::Managed*>(managed);
}

TEST_F(RocmDriver, DevicesAreListedWithACaveatAndNeverChosen) {
  EXPECT_THAT(devices(), testing::IsSupersetOf({Device("rocm:0"), Device("rocm:1")}));
  const DeviceInfo info = device_info("rocm:1");
  EXPECT_EQ(info.name, "Fake gfx1100");
  EXPECT_EQ(info.memory, 64L << 30);
  EXPECT_EQ(info.dtypes.size(), all_dtypes.size());
  EXPECT_THAT(info.caveat, testing::HasSubstr("has not been run on hardware"));
  EXPECT_FAILS(DeviceError, "the last rocm device is number 1", zeros({1}, "rocm:2"));
  EXPECT_NE(runtime::best_device().backend(), "rocm");
}

TEST_F(RocmDriver, WorkIsQueuedUntilAValueIsRead) {
  const Tensor x = asarray({1, 2, 3}) * 7;
  eval(x);
  auto* stream = static_cast<hip::Stream>(native_stream("rocm"));
  EXPECT_EQ(driver().query_stream(stream), hip::hipErrorNotReady);
  EXPECT_HOLDS(x, {7, 14, 21});
  EXPECT_EQ(driver().query_stream(stream), hip::hipSuccess);
}

TEST_F(RocmDriver, EachDeviceGetsItsOwnCodeAndTheThreadKeepsItsDevice) {
  ASSERT_EQ(driver().set_device(1), hip::hipSuccess);
  for (const Device device : {"rocm:0", "rocm:1", "rocm:0"}) {
    EXPECT_EQ(sum(arange(1000, device)).item(), 499'500);
    int current = -1;
    driver().get_device(&current);
    EXPECT_EQ(current, 1);
  }
  driver().set_device(0);
  EXPECT_HOLDS(arange(3, "rocm:1").to("rocm:0") + 1, {1, 2, 3});
}

TEST_F(RocmDriver, CopiesLongerThanTheRingOfPinnedBuffersKeepEveryValue) {
  std::vector<std::int64_t> values(5'000'001);
  std::iota(values.begin(), values.end(), 0);
  const Tensor here = asarray(values, {std::ssize(values)}, "cpu");
  EXPECT_TRUE(all(here.to("rocm").to("cpu") == here).item<bool>());
}

TEST_F(RocmDriver, ALaunchOfMoreThreadsThanHipCountsIsCutUp) {
  hip_.runs_only_last_blocks = true;
  const std::int64_t count = (std::int64_t{1} << 35) + 3;
  const Tensor x = astype(arange(count) % 251, uint8);
  const int before = hip_.calls["hipModuleLaunchKernel"];
  synchronize(x);
  EXPECT_GT(hip_.calls["hipModuleLaunchKernel"] - before, 1);
  EXPECT_HOLDS(x[Slice(-2, {})], {(count - 2) % 251, (count - 1) % 251});
}

TEST_F(RocmDriver, ASecondThreadLaunchesARunOfKernelsAndLosesNone) {
  Tensor x = asarray({0, 10});
  const runtime::Trace trace;
  x.at(0) = x[0] + 1;
  synchronize(x);
  const auto increment = std::get<kernel::Program>(trace.kernels().back());

  const auto backend = make_deferring_backend();
  hip_.launching_threads.clear();
  const auto is_shared = [&] {
    const std::lock_guard guard(hip_.mutex);
    return hip_.launching_threads.size() == 2;
  };
  std::int64_t count = 1;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!is_shared() && std::chrono::steady_clock::now() < deadline) {
    for (int i = 0; i < 1000; ++i, ++count) launch(*backend, increment);
  }
  backend->synchronize();
  EXPECT_TRUE(is_shared());
  EXPECT_HOLDS(x, {count, 10});
}

TEST_F(RocmDriver, AProfileTimesAKernelBetweenTwoEvents) {
  const Tensor x = asarray({1, 2});
  Profile profile;
  eval(x + 1);
  profile.stop();
  EXPECT_EQ(hip_.calls["hipStreamAddCallback"], 1);
  EXPECT_EQ(hip_.calls["hipEventElapsedTime"], 1);
}

TEST_F(RocmDriver, ARepeatedPlanIsOneGraphAndAFailedGraphLosesNothing) {
  const Tensor start = asarray({1, 0, 0});
  int scalar = 0;
  const auto sums = [&] {
    Tensor x = start;
    for (int i = 0; i < 3; ++i) x = cumulative_sum(x * scalar);
    return x;
  };
  const auto repeat = [&] {
    const int cube = scalar * scalar * scalar;
    for (int turn = 0; turn < 6; ++turn)
      EXPECT_EQ(sums().to_vector<std::int64_t>(), (std::vector{1L * cube, 3L * cube, 6L * cube}));
  };
  for (const char* call :
       {"hipStreamBeginCapture", "hipStreamEndCapture", "hipGraphInstantiateWithFlags"}) {
    fail_in(call, fake::hipErrorInvalidValue);
    ++scalar;
    repeat();
    hip_.failures.clear();
    EXPECT_EQ(hip_.alive["graph"] + hip_.calls["hipGraphLaunch"], 0) << call;
  }

  scalar = 10;
  repeat();
  hip_.calls.clear();
  repeat();
  EXPECT_EQ(hip_.calls["hipGraphLaunch"], 6);
  EXPECT_EQ(hip_.calls["hipModuleLaunchKernel"], 0);

  const Tensor result = sums();
  fail_in("hipGraphLaunch", fake::hipErrorIllegalAddress);
  fail_in("hipModuleLaunchKernel", fake::hipErrorIllegalAddress);
  EXPECT_FAILS(DeviceError, "an illegal address", eval(result));
  hip_.failures.clear();
  EXPECT_HOLDS(result, {1000, 3000, 6000});
}

TEST_F(RocmDriver, ANewPlansKernelsAreAllCompiledBeforeTheFirstIsLaunched) {
  const Tensor x = asarray({1, 2, 3}, int16);
  std::string order;
  hip_.watch = [&](const std::string& call) {
    if (call == "hiprtcCompileProgram") order += 'c';
    if (call == "hipModuleLaunchKernel") order += 'l';
  };
  const Tensor y = cumulative_prod(x | 4) ^ 1;
  synchronize(y);
  hip_.watch = nullptr;
  EXPECT_EQ(order, "ccclll");
  EXPECT_HOLDS(y, {4, 31, 211});
}

TEST_F(RocmDriver, AKernelOnDiskServesOnlyItsOwnArchitecture) {
  const ScratchFolder folder;
  set_cache_dir(folder.path());
  for (const Device device : {"rocm:0", "rocm:1"})
    EXPECT_HOLDS(astype(arange(3, device), uint16) << 2, {0, 4, 8});
  set_cache_dir("");
  EXPECT_EQ(folder.count(), 2);
}

TEST_F(RocmDriver, AWaitCanBeInterrupted) {
  const Tensor x = arange(4) + 1;
  eval(x);
  std::atomic<bool> flag = false;
  hip_.watch = [&](const std::string& call) { flag = call == "hipStreamQuery"; };
  {
    const detail::InterruptScope scope(&flag);
    EXPECT_FAILS(detail::Interrupted, "interrupted", synchronize());
  }
  hip_.watch = nullptr;
  EXPECT_HOLDS(x, {1, 2, 3, 4});
}

TEST_F(RocmDriver, AnExportComesBeforeItsConsumersWork) {
  hip::Stream own = nullptr;
  void* pinned = nullptr;
  ASSERT_EQ(driver().create_stream(&own, hip::hipStreamNonBlocking), hip::hipSuccess);
  ASSERT_EQ(driver().allocate_pinned(&pinned, 8, 0), hip::hipSuccess);
  std::int64_t value = 40;
  for (const hip::Stream stream : {own, hip::Stream()}) {
    Tensor x = arange(1) + ++value;
    dlpack::Managed& managed = fields(to_dlpack(x, stream));
    EXPECT_EQ(managed.view.place.type, 10);
    ASSERT_EQ(driver().copy_to_host(pinned, managed.view.data, 8, stream), hip::hipSuccess);
    driver().wait_for_stream(stream);
    EXPECT_EQ(*static_cast<std::int64_t*>(pinned), value);

    // The consumer may still be reading when it gives the memory back.
    driver().copy_to_host(pinned, managed.view.data, 8, stream);
    managed.deleter(&managed);
    x = {};
    synchronize(arange(1) - 5);
    driver().wait_for_stream(stream);
    EXPECT_EQ(*static_cast<std::int64_t*>(pinned), value);
  }
  driver().free_pinned(pinned);
  driver().destroy_stream(own);
}

TEST_F(RocmDriver, DLPackNamesItsDevicesAndItsPinnedMemory) {
  EXPECT_EQ(dlpack::device_at({10, 1}), Device("rocm:1"));
  EXPECT_EQ(dlpack::device_at({11, 1}), Device("cpu"));
  EXPECT_EQ(dlpack::place_of("rocm:1").index, 1);
}

}  // namespace
}  // namespace plait::test

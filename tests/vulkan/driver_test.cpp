// What plait asks of the driver, and what it does when the driver fails.
#include <cstdlib>

#include "support/device_test.h"
#include "support/scratch_folder.h"
#include "support/vulkan_devices.h"

namespace plait::test {
namespace {

using vulkan::Api;

PLAIT_SUITE_ON(VulkanDriver, FusedTest, "vulkan");

/// Counts the calls of one of Vulkan's functions while it lives, or makes them fail.
template <auto member>
class Spy {
 public:
  explicit Spy(VkResult failure = VK_SUCCESS) {
    count_ = 0;
    failure_ = failure;
    real_ = std::exchange(Api::get().*member, &Spy::call);
  }
  Spy(const Spy&) = delete;
  Spy& operator=(const Spy&) = delete;
  ~Spy() { Api::get().*member = real_; }

  int count() const { return count_; }

 private:
  template <class Result, class... Arguments>
  static Result call(Arguments... arguments) {
    ++count_;
    if constexpr (!std::is_void_v<Result>) {
      if (failure_ != VK_SUCCESS) return failure_;
    }
    return real_(arguments...);
  }

  static inline std::remove_reference_t<decltype(std::declval<Api&>().*member)> real_;
  static inline int count_;
  static inline VkResult failure_;
};

TEST_P(VulkanDriver, OnlyConflictsGetBarriersAndOnlyReadsSubmit) {
  const Tensor x = counting({100});
  synchronize(x + 1);
  const Spy<&Api::barrier> barriers;
  const Spy<&Api::submit> submits;
  std::vector<Tensor> apart;
  for (int i = 0; i < 10; ++i) eval(apart.emplace_back(x + i));
  EXPECT_EQ(barriers.count(), 0);
  for (int i = 0; i < 10; ++i) eval(apart.emplace_back(apart.back() + 1));
  EXPECT_EQ(barriers.count(), 10);
  EXPECT_EQ(submits.count(), 0);
  EXPECT_EQ(apart.back()[1].item(), 20);
  EXPECT_EQ(submits.count(), 1);
}

TEST_P(VulkanDriver, ARepeatedPlanIsSubmittedWithoutBeingRecordedAgain) {
  const Tensor start = counting({3});
  const auto sums = [&] {
    Tensor x = start;
    for (int i = 0; i < 3; ++i) x = cumulative_sum(x + 1);
    return x.to_vector<std::int64_t>();
  };
  for (int turn = 0; turn < 5; ++turn) sums();
  const Spy<&Api::dispatch> dispatches;
  EXPECT_EQ(sums(), (std::vector<std::int64_t>{3, 10, 24}));
  EXPECT_EQ(dispatches.count(), 0);
}

TEST_P(VulkanDriver, AWriteWaitsForEarlierReads) {
  Tensor x = counting({100});
  synchronize(x + 1);
  const Spy<&Api::barrier> barriers;
  const Tensor before = x + 1;
  eval(before);
  x.at(3) = 0;
  EXPECT_EQ(barriers.count(), 1);
  EXPECT_EQ(before[3].item(), 4);
}

TEST_P(VulkanDriver, SmallTensorsShareAllocationsAndGapsCloseUp) {
  const DeviceScope scope(
      twin_device([](vulkan::Capabilities& offered) { offered.memory = 64 << 20; }));
  const Tensor first = counting({1});
  synchronize(first + 1);
  std::vector<Tensor> all;
  {
    const Spy<&Api::allocate_memory> allocations;
    for (int i = 0; i < 500; ++i) eval(all.emplace_back(first + full({10'000 + i}, i)));
    EXPECT_EQ(allocations.count(), 0);
  }
  for (int i = 0; i < 500; i += 49) EXPECT_EQ(all[i][-1].item(), i);
  EXPECT_FAILS(OutOfMemoryError, "no room for 30000000 bytes",
               eval(copy(ones({30'000'000}, int8))));
  all.clear();
  const Tensor large = copy(ones({33'000'000}, int8));
  synchronize(large);
  EXPECT_EQ(large[-1].item(), 1);
}

TEST_P(VulkanDriver, ATensorPastTheAllocationLimitIsRefusedWithTheLimit) {
  const DeviceScope scope(
      twin_device([](vulkan::Capabilities& offered) { offered.max_allocation = 70'000'128; }));
  const Tensor most = copy(ones({70'000'128}, int8));
  synchronize(most);
  EXPECT_FAILS(OutOfMemoryError, "whose limit for one tensor is 70000128",
               eval(copy(ones({70'000'129}, int8))));
  EXPECT_EQ(most[-1].item(), 1);
}

TEST_P(VulkanDriver, TheDriversRunningOutLeavesTensorsUsable) {
  const Tensor x = counting({3});
  const Tensor large = copy(ones({40'000'000}, int8));
  {
    const Spy<&Api::allocate_memory> refusals(VK_ERROR_OUT_OF_DEVICE_MEMORY);
    release_cached_memory("vulkan");
    EXPECT_FAILS(OutOfMemoryError, "no room for 40000000 bytes on vulkan:0", eval(large));
  }
  EXPECT_HOLDS(x + large[0], {1, 2, 3});
}

TEST_P(VulkanDriver, ALostDeviceFailsEveryReadAndTheCpuGoesOn) {
  const auto lose_it = [] {
    const Tensor x = counting({3});
    const Tensor y = x + 1;
    eval(y);
    bool holds = true;
    {
      const Spy<&Api::submit> loss(VK_ERROR_DEVICE_LOST);
      holds &= throws<DeviceError>([&] { y[0].item(); }, "the device was lost");
    }
    holds &= throws<DeviceError>([&] { y[0].item(); }, "the device was lost");
    holds &= throws<DeviceError>([&] { synchronize(x * 2); }, "the device was lost");
    holds &= sum(arange(4, "cpu")).item() == 6;
    std::exit(holds ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(lose_it(), testing::ExitedWithCode(0), "");
}

TEST_P(VulkanDriver, EveryKindOfKernelWorksWith64BitPositions) {
  const auto formula = [](Device device) {
    Tensor x = random::Generator(4).integers({40, 1100}, -9, 9, {int32, device});
    x.at(asarray({3, 1, 3}, device)) = x[Slice(0, 3)] * 2;
    const Tensor square = matmul(x, sort(x).T());
    const Tensor halves = astype(x[{Slice(), Slice(0, 24)}], float16);
    return concat({argmax(square + square.T(), 0), argsort(x)[5], cumulative_sum(x, 1)[7],
                   cumulative_sum(x, 0)[9], nonzero(x)[1],
                   astype(matmul(halves, halves.T())[2], int64), sum(x, {}, keepdims)[0]});
  };
  const Device wide =
      twin_device([](vulkan::Capabilities& offered) { offered.limits.is_always_wide = true; });
  EXPECT_TRUE(same(formula(wide), formula("cpu")));
}

TEST_P(VulkanDriver, APipelineIsLoadedFromTheDiskCache) {
  const ScratchFolder folder;
  const std::string before = cache_dir();
  set_cache_dir(folder.path());
  const auto compiles = [] {
    const Spy<&Api::cache_data> saves;
    EXPECT_HOLDS(arange(3, twin_device([](vulkan::Capabilities& /*offered*/) {})) * 7, {0, 7, 14});
    return saves.count() > 0;
  };
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
  set_cache_dir(before);
}

}  // namespace
}  // namespace plait::test

// A device with nothing of 64 bits and no shuffles, as on some phones. The CPU gives the answers.
#include <algorithm>
#include <complex>
#include <cstdlib>

#include "runtime/registry.h"
#include "support/device_test.h"
#if PLAIT_WITH_VULKAN
#include "support/vulkan_devices.h"
#endif
#if PLAIT_WITH_WEBGPU
#include "support/webgpu_devices.h"
#endif

namespace plait::test {
namespace {

Device narrow_device([[maybe_unused]] std::string_view backend) {
#if PLAIT_WITH_WEBGPU
  if (backend == "webgpu") return standard_webgpu_device();
#endif
#if PLAIT_WITH_VULKAN
  static const Device narrow = twin_device([](vulkan::Capabilities& offered) {
    lower_to_minimums(offered);
    offered.has_float64 = false;
    offered.limits.index_dtype = int32;
    offered.limits.has_shuffles = offered.limits.has_ballots = false;
  });
  return narrow;
#else
  return backend;
#endif
}

class NarrowTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    scope_.emplace(narrow_device(GetParam()));
  }

  void TearDown() override { scope_.reset(); }

  /// Whether the formula gives the CPU's values, in `dtype`.
  static testing::AssertionResult agrees(DType dtype, const std::function<Tensor()>& formula) {
    const Tensor own = formula();
    const DeviceScope host("cpu");
    return same(own, astype(formula(), dtype));
  }

 private:
  std::optional<DeviceScope> scope_;
};

PLAIT_SUITE_ON(NarrowDevice, NarrowTest, "vulkan", "webgpu");

Tensor shuffled(const Shape& shape) { return random::Generator(3).integers(shape, -50, 50); }

TEST_P(NarrowDevice, MissingDTypesAreRefusedByName) {
  const std::string lacks = to_string(default_device()) + " has no ";
  EXPECT_EQ(device_info(default_device()).dtypes.size(), all_dtypes.size() - 4);
  EXPECT_FAILS(DTypeError, "zeros: " + lacks + "float64", zeros({1}, float64));
  EXPECT_FAILS(DTypeError, "arange: " + lacks + "int64", arange(3, int64));
  EXPECT_FAILS(DTypeError, "asarray: " + lacks + "float64", asarray(std::vector{1.5}));
  EXPECT_FAILS(DTypeError, "astype: " + lacks + "complex128", astype(ones({1}), complex128));
  EXPECT_FAILS(DTypeError, "add: " + lacks + "int64", arange(1) + arange(1, uint32));
  EXPECT_FAILS(DTypeError, "to: " + lacks + "int64", arange(1, "cpu").to(default_device()));
  EXPECT_FAILS(DTypeError, "normal: " + lacks + "float64",
               random::Generator(1).normal({1}, float64));
  EXPECT_FALSE(arange(1, "cpu").can_transfer_to(default_device()));
  EXPECT_FAILS(OverflowError, "does not fit int32", asarray({1L << 40}));
  EXPECT_FAILS(DeviceError, "limit is 1073741823 elements", sum(arange(1L << 30)).item());
}

TEST_P(NarrowDevice, WideDataIsCastOnTheHost) {
  Tensor x = asarray(std::vector{1.5, 2.5}, float32);
  EXPECT_EQ(x.to_vector<double>(), (std::vector{1.5, 2.5}));
  x.copy_from(asarray({3, 4}, "cpu"));
  EXPECT_EQ(to_string(astype(x, int32)), "[3 4]");
}

TEST_P(NarrowDevice, TransformsAPrimeLengthWhoseSquareOverflows) {
  const Tensor x = sample({46'349}) - 1;
  const Tensor expected = fft::fft(x.to("cpu"));
  const Tensor gap = fft::fft(x).to("cpu") - expected;
  EXPECT_LT((linalg::vector_norm(gap) / linalg::vector_norm(expected)).item(), 2e-6);
}

TEST_P(NarrowDevice, SolvesSmallSystems) {
  EXPECT_TRUE(near(linalg::solve(asarray({{0, 2}, {4, 0}}), asarray({2, 8})), {2, 1}));
}

TEST_P(NarrowDevice, DefaultIntegersHave32Bits) {
  EXPECT_TRUE(agrees(int32, [] { return asarray({1, -2}) + full({2}, 3) + arange(7, 0, -4); }));
  EXPECT_TRUE(agrees(int32, [] { return (shuffled({9}) > 0) + 1; }));
  EXPECT_TRUE(agrees(int32, [] { return where(shuffled({9}) > 0, 1, 2); }));
  EXPECT_TRUE(agrees(int32, [] { return sum(astype(shuffled({3, 70'000}), int8), 1); }));
  EXPECT_TRUE(agrees(uint32, [] { return cumulative_sum(astype(shuffled({5000}), uint8)); }));
  EXPECT_TRUE(agrees(int32, [] { return matmul(shuffled({3, 40}), shuffled({40, 20})); }));
  EXPECT_TRUE(agrees(int32, [] { return matmul(shuffled({20, 900}), shuffled({900, 20})); }));
  EXPECT_TRUE(agrees(bool_, [] { return shuffled({50}) < arange(50, uint32); }));
  EXPECT_TRUE(agrees(uint32, [] { return arange(4'000'000'000, 0, -1'500'000'000, uint32); }));
  EXPECT_TRUE(
      agrees(float32, [] { return arange(0, 1L << 40, 1L << 38, float32) + linspace(0, 3, 4); }));
}

TEST_P(NarrowDevice, IndicesHave32Bits) {
  EXPECT_TRUE(agrees(
      int32, [] { return argmax(shuffled({40, 300}), 1) + argmin(shuffled({300, 40}), 0); }));
  EXPECT_TRUE(agrees(int32, [] { return argsort(shuffled({3000})); }));
  EXPECT_TRUE(agrees(int32, [] { return stack(nonzero(shuffled({30, 100}) > 40)); }));
  EXPECT_TRUE(agrees(int32, [] {
    return searchsorted(arange(9), shuffled({20})) + count_nonzero(shuffled({99}));
  }));
  EXPECT_TRUE(agrees(int32, [] {
    const Unique all = unique_all(shuffled({200}));
    return concat({all.values, all.indices, all.inverse_indices, all.counts});
  }));
  EXPECT_TRUE(
      agrees(int32, [] { return repeat(pad(arange(3), {{2, 2}}, PadMode::reflect), arange(7)); }));
  EXPECT_TRUE(agrees(float16, [] {
    Tensor x = flip(tril(ones({100, 3}, float16)));
    x.at(shuffled({60})) = astype(shuffled({60, 1}), float16);
    return x[astype(abs(shuffled({30})), uint32)];
  }));
  EXPECT_FAILS(IndexError, "index -4 is out of range", arange(3)[asarray({-4})].item());
}

TEST_P(NarrowDevice, RandomNumbersAreTheSameStream) {
  // The counter's low word wraps around within the draw.
  const auto stream = [] { return random::Generator(0x123456789abcdef, 0x5ffffffd0); };
  EXPECT_TRUE(agrees(float32, [&] { return stream().uniform({100}); }));
  EXPECT_TRUE(agrees(uint32, [&] { return stream().integers({100}, 0, 1L << 32, uint32); }));
  EXPECT_TRUE(agrees(int32, [&] { return stream().permutation(100); }));
  EXPECT_TRUE(near(stream().normal({100}), stream().normal({100}, "cpu").to_vector<double>()));
}

TEST_P(NarrowDevice, MathsNeedsNothingWider) {
  const Tensor x = asarray({-3e38, -1e9, -7.5, 0.25, 1000});
  for (const auto function : {sin, cos, tanh, asinh, erf}) {
    EXPECT_TRUE(near(function(x), function(x.to("cpu")).to_vector<double>()));
  }
  EXPECT_TRUE(same(x % 7, x.to("cpu") % 7));
  EXPECT_TRUE(near(sum(softmax(astype(shuffled({2, 1000}), float32)), 1), {1, 1}));
  EXPECT_HOLDS(prod(full({4}, std::complex(0.0, 2.0))), 16);
}

#if PLAIT_WITH_VULKAN
PLAIT_SUITE_ON(Laptop, DeviceTest, "vulkan");

TEST_P(Laptop, TheDefaultHas64BitsAndRanksShareOneKindOfGpu) {
  const auto gpu = [](VkPhysicalDeviceType type, bool has_float64) {
    return twin_device([&](vulkan::Capabilities& offered) {
      offered.type = type;
      offered.limits.is_software = false;
      offered.has_float64 = has_float64;
    });
  };
  const auto check = [&] {
    const Device before = runtime::best_device();
    const Device narrow = gpu(VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, false);
    const bool is_passed_over =
        runtime::best_device() == before && !device_info(narrow).caveat.empty();
    const Device discrete = gpu(VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, true);
    const Device integrated = gpu(VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, true);
    const Device other = gpu(VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, true);
    const std::vector<Device> alike = runtime::devices_like(discrete);
    return is_passed_over && runtime::best_device() != Device("cpu") &&
           std::ranges::count(alike, other) == 1 &&
           std::ranges::count(alike, integrated) + std::ranges::count(alike, narrow) == 0;
  };
  // In a process of its own, since these would become the default of later tests.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(check() ? 0 : 1), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace plait::test

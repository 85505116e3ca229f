// Transforms through VkFFT, beside the CPU's.
#include <complex>
#include <limits>
#include <random>

#include "backend/vulkan/adapted_shader.h"
#include "kernel/selective_fourier.h"
#include "runtime/registry.h"
#include "support/device_test.h"
#include "support/vulkan_devices.h"

namespace plait::test {
namespace {

using kernel::Fourier;
using enum Fourier::Form;
using namespace std::complex_literals;

class WithVkfft : public FusedTest {
 protected:
  void SetUp() override {
    FusedTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (runtime::context_of("vulkan").backend().lacks(kernel::Extra::fourier))
      GTEST_SKIP() << "this build has no VkFFT";
  }
};

PLAIT_SUITE_ON(VulkanFourier, WithVkfft, "vulkan");

bool is_taken(const Fourier& kind, Device device = "vulkan") {
  runtime::Context& context = runtime::context_of(device);
  const runtime::Lock lock(context);
  return dynamic_cast<kernel::SelectiveFourier&>(context.backend()).takes(kind);
}

testing::AssertionResult agrees(const Fourier& kind, Device device = "vulkan") {
  Shape shape = joined({kind.batch}, kind.lengths);
  if (kind.form == to_real) shape.back() = kind.terms();
  const Options on_cpu{real_type(kind.dtype), "cpu"};
  random::Generator generator(1);
  Tensor x = generator.normal(shape, on_cpu);
  if (kind.form != from_real) x = x + generator.normal(shape, on_cpu) * 1i;
  const auto transformed = [&](const Tensor& input) {
    const std::array functions{fft::fftn, fft::ifftn, fft::rfftn, fft::irfftn};
    return functions[static_cast<int>(kind.form)](input, kind.lengths, {}, fft::Norm::ortho);
  };
  const Tensor expected = transformed(astype(x, result_type(x.dtype(), float64)));
  const Tensor error = max(abs(transformed(x.to(device)).to("cpu") - expected));
  const double ulps = (error / max(abs(expected))).item<double>() / finfo(kind.dtype).eps;
  if (ulps < 20) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "form " << static_cast<int>(kind.form) << " of " << kind.batch << " times "
         << kind.lengths << " in " << kind.dtype << " is out by " << ulps << " ULP";
}

TEST_P(VulkanFourier, TakesEachKindOfPlan) {
  for (const Fourier& kind : {
           Fourier{forward, complex64, 5, {48}},
           Fourier{backward, complex128, 1, {1 << 14}},  // In several passes.
           Fourier{forward, complex64, 2, {4099}},       // A convolution, with a table to compute.
           Fourier{from_real, complex64, 3, {4, 3, 10}}, Fourier{to_real, complex64, 3, {15}},
           Fourier{to_real, complex64, 2, {1 << 14}},  // As pairs.
       }) {
    EXPECT_TRUE(is_taken(kind)) << kind.lengths;
    EXPECT_TRUE(agrees(kind));
  }
}

TEST_P(VulkanFourier, WhatIsDeclinedIsStillComputed) {
  for (const Fourier& kind : {
           Fourier{from_real, complex64, 1, {19683}},
           Fourier{forward, complex64, 2, {1, 4}},
           Fourier{forward, complex64, 2, {2053, 2, 2}},
       }) {
    EXPECT_FALSE(is_taken(kind)) << kind.lengths;
    EXPECT_TRUE(agrees(kind));
  }
}

TEST_P(VulkanFourier, AGridIsCutToTheDevicesLimit) {
  const Device device = twin_device([](vulkan::Capabilities& offered) { offered.max_blocks = 7; });
  const Fourier kind{forward, complex64, 5, {40, 64}};
  EXPECT_TRUE(is_taken(kind, device));
  EXPECT_TRUE(agrees(kind, device));
}

TEST_P(VulkanFourier, AShaderPastTheDevicesLimitsIsNotRun) {
  const gpu::Limits ample{.max_threads = 1024, .shared_bytes = 32768};
  const vulkan::Script script =
      vulkan::ask_vkfft({forward, complex64, 1, {4096}}, ample).value_or(vulkan::Script());
  ASSERT_EQ(script.passes.size(), 1);
  EXPECT_TRUE(vulkan::adapt(script.passes[0], ample));
  EXPECT_FALSE(vulkan::adapt(script.passes[0], {.max_threads = 128, .shared_bytes = 32768}));
  EXPECT_FALSE(vulkan::adapt(script.passes[0], {.max_threads = 1024, .shared_bytes = 16384}));
}

TEST_P(VulkanFourier, ARowsNanStaysInIt) {
  Tensor x = ones({2, 8});
  x.at(0, 3) = std::numeric_limits<double>::quiet_NaN();
  const Tensor terms = real(fft::rfft(x));
  EXPECT_TRUE(isnan(terms[{0, 0}]).item<bool>());
  EXPECT_TRUE(near(terms[1], {8, 0, 0, 0, 0}));
}

TEST_P(VulkanFourier, OnePlanServesQueuedTransformsOfDifferentTensors) {
  Tensor x = astype(counting({5, 48}), complex64);
  const auto there_and_back = [&] { x = fft::ifft(fft::fft(x)) + 1; };
  there_and_back();
  there_and_back();
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 8; ++i) there_and_back();
  });
  EXPECT_EQ(cost.kernels_compiled, 0);
  EXPECT_LT(max(abs(x - 10 - counting({5, 48}))).item<double>(), 1e-2);
}

/// For a new driver or a new VkFFT. `--gtest_random_seed` gives other cases.
TEST_P(VulkanFourier, DISABLED_RandomPlansAgreeWithTheCpu) {
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  const auto up_to = [&](std::int64_t most) {
    const double share = std::uniform_real_distribution()(random);
    return static_cast<std::int64_t>(std::pow(static_cast<double>(most), share));
  };
  for (int i = 0; i < 100; ++i) {
    Fourier kind{static_cast<Fourier::Form>(i % 4), random() % 2 == 0 ? complex64 : complex128, 1};
    const auto room = [&] { return (1 << 21) / kind.size(); };
    for (auto rank = kind.form == to_real ? 1 : 1 + random() % 3; rank > 0; --rank) {
      // A product of two is more often free of large primes.
      const std::int64_t factor = up_to(room());
      kind.lengths.push_back(factor * up_to(room() / factor));
    }
    kind.batch = up_to(room());
    EXPECT_TRUE(agrees(kind));
  }
}

}  // namespace
}  // namespace plait::test

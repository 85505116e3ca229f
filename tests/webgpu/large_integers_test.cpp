// Integers keep their digits on a device that has nothing of 64 bits to widen them to.
#include <cmath>

#include "support/device_test.h"
#include "support/webgpu_devices.h"

namespace plait::test {
namespace {

PLAIT_SUITE_ON(LargeIntegers, DeviceTest, "webgpu");

constexpr int kStart = 1'700'000'000;

Tensor timestamps() { return asarray({0, 10, 20, 30, 40}) + kStart; }

TEST_P(LargeIntegers, KeepTheirSpread) {
  const DeviceScope scope(standard_webgpu_device());
  const Tensor t = timestamps();
  EXPECT_FLOAT_EQ(var(t).item<float>(), 200);
  EXPECT_FLOAT_EQ(nanvar(t).item<float>(), 200);
  EXPECT_FLOAT_EQ(cov(t).item<float>(), 250);
  EXPECT_HOLDS(round(gradient(t, 0)), {10, 10, 10, 10, 10});
  EXPECT_HOLDS(diff(t, 0, 1, full({}, 1.7e9)), {0, 10, 10, 10, 10});
  EXPECT_FLOAT_EQ(interp(full({}, kStart + 15), t, arange(5.0)).item<float>(), 1.5);
}

TEST_P(LargeIntegers, CancelExactly) {
  const DeviceScope scope(standard_webgpu_device());
  const Tensor x = asarray({-kStart, kStart + 3});
  EXPECT_HOLDS(mean(x), 1.5);
  EXPECT_HOLDS(median(x), 1.5);
  EXPECT_FLOAT_EQ(mean(timestamps()).item<float>(), 1.7e9F);
  EXPECT_FLOAT_EQ(mean(asarray({4294967295U, 4294967293U}, uint32)).item<float>(), 0x1p32F);
  EXPECT_TRUE(std::isnan(mean(zeros({0}, int32)).item()));
}

TEST_P(LargeIntegers, AreComparedExactly) {
  const DeviceScope scope(standard_webgpu_device());
  const Tensor t = timestamps();
  EXPECT_HOLDS(t > kStart + 20.5, {0, 0, 0, 1, 1});
  EXPECT_HOLDS(t == full({}, 1.7e9), {1, 0, 0, 0, 0});
  EXPECT_HOLDS(isclose(t, kStart + 21.0, {0, 9}), {0, 0, 1, 1, 0});
  EXPECT_HOLDS(searchsorted(astype(t, uint32), asarray({-1, kStart + 15})), {0, 2});
}

TEST_P(LargeIntegers, FallInTheirBins) {
  const DeviceScope scope(standard_webgpu_device());
  const Tensor t = timestamps();
  EXPECT_HOLDS(histogram(t, 4).counts, {1, 1, 1, 2});
  HistogramOptions options{std::pair(kStart + 5.0, kStart + 30.0)};
  EXPECT_HOLDS(histogram(t, 2, options).counts, {1, 2});
  options.weights = arange(5);
  EXPECT_HOLDS(histogram(t, 2, options).counts, {1, 5});
}

}  // namespace
}  // namespace plait::test

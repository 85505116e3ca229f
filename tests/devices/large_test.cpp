// More elements than 32 bits count, and more steps than a leak could hide in.
#include <malloc.h>

#include <algorithm>
#include <array>

#include "support/device_test.h"

namespace plait::test {
namespace {

constexpr std::int64_t kRows = (1 << 16) + 3;
constexpr std::int64_t kColumns = 1 << 15;
constexpr std::int64_t kSize = kRows * kColumns;

class LargeTest : public FusedTest {
 protected:
  void TearDown() override {
    if (!IsSkipped()) release_cached_memory(GetParam());
  }
};

PLAIT_SUITE_ON(Large, LargeTest, "cpu", "cuda");

TEST_P(Large, EachKindOfKernelPasses2To31Elements) {
  if (device_info(GetParam()).memory < 4 * kSize) GTEST_SKIP() << "it needs 9 GB";
  Tensor x = astype(arange(kRows) % 100, uint8)[{Slice(), newaxis}] + ones({kColumns}, uint8);
  x.at(-1, asarray({-1, -3})) = asarray({200, 0}, uint8);
  const std::int64_t last = (kRows - 1) % 100 + 1;
  EXPECT_HOLDS(x[{-1, Slice(-3, {})}], {0, last, 200});
  EXPECT_EQ(argmin(x).item<std::int64_t>(), kSize - 3);
  EXPECT_HOLDS(max(x, 0)[Slice(-2, {})], {100, 200});
  EXPECT_HOLDS(take(reshape(x, {-1}), asarray({kSize - 1, kSize - 2})), {200, last});
  EXPECT_HOLDS(nonzero(reshape(x, {-1}) > 100)[0], {kSize - 1});
  EXPECT_HOLDS(matmul(x, ones({kColumns}, uint8))[-1], (200 - 2 * last + 256) % 256);
  {
    const Tensor turned = contiguous(x.T());
    eval(turned);
    EXPECT_HOLDS(turned[{Slice(-3, {}), -1}], {0, last, 200});
  }
  const Tensor sorted = sort(reshape(x, {-1}));
  EXPECT_HOLDS(sorted[asarray({0L, 1L, kSize - 2, kSize - 1})], {0, 1, 100, 200});
}

TEST_P(Large, AMillionStepsRunInFlatMemory) {
  const auto heap = [] { return static_cast<std::int64_t>(::mallinfo2().uordblks); };
  Tensor x = counting({8});
  const auto run = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      x.at(step % 8) += 1;
      if (step % 1000 == 0) x = x[arange(8)];
    }
    synchronize(x);
  };
  run(8000);
  const std::int64_t before = heap();
  // With a busy GPU the heap may grow once, by a few hundred kilobytes. A leak is in every quarter.
  std::array<std::int64_t, 4> growth{};
  const Stats cost = cost_of([&] {
    for (std::int64_t& bytes : growth) {
      const std::int64_t start = heap();
      run(250'000);
      bytes = heap() - start;
    }
  });
  EXPECT_LT(std::ranges::min(growth), 10'000) << testing::PrintToString(growth);
  EXPECT_LT(heap() - before, default_device() == Device("cpu") ? 100'000 : 500'000)
      << testing::PrintToString(growth);
  EXPECT_LT(cost.peak_bytes, 4096);
  EXPECT_EQ(cost.kernels_compiled, 0);
  EXPECT_TRUE(same(x, arange(8) + 126'000));
}

}  // namespace
}  // namespace plait::test

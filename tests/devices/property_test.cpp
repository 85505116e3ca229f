#include <array>
#include <cstdlib>
#include <random>

#include "support/device_test.h"
#include "support/random_program.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Property, DeviceTest);

/// A GPU compiles each kernel, so it tries fewer programs. `--gtest_random_seed` gives others.
void try_programs(bool on_host, unsigned count, std::int64_t max_size) {
  constexpr std::array kDTypes{float32, int32, float64, float16, int64, bfloat16, int16};
  const unsigned first = GTEST_FLAG_GET(random_seed) * count;
  for (unsigned seed = first; seed < first + (on_host ? count : count / 16); ++seed) {
    ASSERT_TRUE(RandomProgram(seed, kDTypes[seed % kDTypes.size()], max_size).run(40))
        << "seed " << seed;
  }
}

TEST_P(Property, TinyProgramsMatchAScalarEvaluator) { try_programs(on_host(), 400, 48); }
TEST_P(Property, SmallProgramsMatchAScalarEvaluator) { try_programs(on_host(), 200, 5000); }
TEST_P(Property, ThreadedProgramsMatchAScalarEvaluator) { try_programs(on_host(), 16, 300'000); }

TEST_P(Property, ReplayedProgramsMatchAScalarEvaluator) {
  constexpr unsigned kTurns = 6;
  const unsigned count = on_host() ? 100 : 3;
  const unsigned first = 1000 + GTEST_FLAG_GET(random_seed) * count;
  std::array<std::int64_t, kTurns> plans{};
  for (unsigned seed = first; seed < first + count; ++seed) {
    for (unsigned turn = 0; turn < kTurns; ++turn) {
      reset_stats();
      ASSERT_TRUE(RandomProgram(seed, float32, 3000, turn).run(30))
          << "seed " << seed << ", turn " << turn;
      plans[turn] += stats().plans_made;
    }
  }
  EXPECT_LT(plans.back(), plans.front()) << "nothing was replayed";
}

/// A chain of operations that round, over operands of several layouts.
Tensor random_formula(unsigned seed, const Tensor& a, const Tensor& b) {
  constexpr std::array<Tensor (*)(Tensor), 8> kUnary{exp, log, tanh, sin, sqrt, erf, abs, sigmoid};
  constexpr std::array kBinary{add, subtract, multiply, divide, maximum};
  constexpr std::array kCasts{float16, bfloat16, float32, float64};
  std::mt19937 random(seed);
  const auto any_of = [&](const auto& items) { return items[random() % items.size()]; };
  std::vector<Tensor> values{a, b, a.T(), b[0]};
  Tensor x = a;
  for (int step = 0; step < 12; ++step) {
    x = any_of(kBinary)(x, any_of(values)) * 0.7 + 0.1;
    if (random() % 2 == 0) x = any_of(kUnary)(abs(x));
    if (random() % 4 == 0) x = astype(x, any_of(kCasts));
    values.push_back(x);
  }
  return x;
}

TEST_P(Property, FusionKeepsEveryBit) {
  for (unsigned seed = 0; seed < (on_host() ? 100 : 8); ++seed) {
    const DType dtype = std::array{float32, float16, bfloat16, float64}[seed % 4];
    const Tensor a = sample({37, 37}, dtype);
    const Tensor b = sample({37, 37}, dtype);
    const auto computed = [&](bool fused) {
      const FusionScope fusion(fused);
      return random_formula(seed, a, b).to("cpu");
    };
    ASSERT_TRUE(same(computed(true), computed(false))) << "seed " << seed;
  }
}

}  // namespace
}  // namespace plait::test

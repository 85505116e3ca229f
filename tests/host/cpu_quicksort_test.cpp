// The CPU's quicksort beside the standard sort, with each instruction set that the processor has.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <limits>
#include <random>
#include <vector>

#include "backend/cpu/simd/quicksort.h"

namespace plait::cpu {
namespace {

/// Keys with few, many or extreme values, in no order or nearly in one.
template <class Key>
std::vector<Key> draw_keys(int count, int pattern, std::mt19937_64& random) {
  using Limits = std::numeric_limits<Key>;
  const std::array extremes{Limits::lowest(), Limits::max(), Limits::infinity(), Limits::min()};
  std::vector<Key> keys(count);
  for (int i = 0; i < count; ++i) {
    const auto any = static_cast<std::int64_t>(random());
    const std::array<std::int64_t, 6> ways{any, any % 3, 7, i, -i, i % 16};
    keys[i] = pattern < std::ssize(ways) ? static_cast<Key>(ways[pattern]) : extremes[any & 3];
  }
  return keys;
}

template <class Key>
void check_every_length() {
  constexpr int kPatterns = 7;
  std::mt19937_64 random(1);
  for (int count = 0; count < 6000; count += count < 530 ? 1 : 997) {
    for (int pattern = 0; pattern < kPatterns; pattern += count % 5 == 0 ? 1 : kPatterns) {
      // The first and the last are neighbours, which must stay.
      std::vector<Key> found = draw_keys<Key>(count + 2, pattern, random);
      std::vector<Key> wanted = found;
      quicksort(std::span(found).subspan(1, count));
      std::sort(wanted.begin() + 1, wanted.end() - 1);
      ASSERT_EQ(found, wanted) << count << " keys of pattern " << pattern;
    }
  }
}

TEST(Quicksort, SortsEveryLengthAndPattern) {
  const std::int64_t supported = hwy::SupportedTargets();
  for (const std::int64_t without : {std::int64_t{0}, std::int64_t{HWY_AVX2 - 1}}) {
    hwy::SetSupportedTargetsForTest(supported & ~without);
    check_every_length<std::int32_t>();
    check_every_length<std::int64_t>();
    check_every_length<std::uint32_t>();
    check_every_length<std::uint64_t>();
    check_every_length<float>();
    check_every_length<double>();
  }
  hwy::SetSupportedTargetsForTest(0);
}

template <class Float>
void check_sortable() {
  using Limits = std::numeric_limits<Float>;
  std::vector<Float> keys(99, 1);
  for (const Float key : {Float{0}, Limits::min(), Limits::infinity(), -Limits::infinity()}) {
    keys[40] = key;
    EXPECT_TRUE(are_sortable(keys)) << key;
  }
  for (const Float key : {-Float{0}, Limits::denorm_min(), Limits::quiet_NaN()}) {
    keys.back() = key;
    EXPECT_FALSE(are_sortable(keys)) << key;
  }
}

TEST(Quicksort, RefusesFloatsThatAMinimumMayLose) {
  check_sortable<float>();
  check_sortable<double>();
}

}  // namespace
}  // namespace plait::cpu

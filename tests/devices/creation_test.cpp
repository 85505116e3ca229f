#include <array>
#include <complex>

#include "support/device_test.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Creation, DeviceTest);

TEST_P(Creation, FillsEveryDType) {
  for (const DType dtype : all_dtypes) {
    EXPECT_EQ(ones({2}, dtype).dtype(), dtype);
    EXPECT_HOLDS(ones({2, 1}, dtype), {{1}, {1}});
    EXPECT_HOLDS(zeros({}, dtype), 0);
  }
  EXPECT_HOLDS(full({2}, 1.0 - 2i), {1.0 - 2i, 1.0 - 2i});
  EXPECT_HOLDS(full_like(counting({2}, uint64), UINT64_MAX), {UINT64_MAX, UINT64_MAX});
}

TEST_P(Creation, DefaultsAreFloat32AndInt64) {
  EXPECT_EQ(zeros({1}).dtype(), float32);
  EXPECT_EQ(zeros({1}).device(), Device(GetParam()));
  EXPECT_EQ(full({1}, 3).dtype(), int64);
  EXPECT_EQ(asarray({1, 2.5}).dtype(), float32);
  EXPECT_EQ(asarray({true, false}).dtype(), bool_);
  EXPECT_EQ(asarray(std::vector<double>{1}).dtype(), float64);
  const FloatScope precision(float64);
  EXPECT_EQ((arange(3) / 2).dtype(), float64);
  EXPECT_EQ(mean(arange(3)).dtype(), float64);
}

TEST_P(Creation, Ranges) {
  EXPECT_HOLDS(arange(4), {0, 1, 2, 3});
  EXPECT_HOLDS(arange(5, -2, -3), {5, 2, -1});
  EXPECT_HOLDS(arange(1, 2, 0.25), {1, 1.25, 1.5, 1.75});
  EXPECT_EQ(arange(3, 1).shape(), Shape{0});
  EXPECT_HOLDS(arange(INT64_MAX - 2, INT64_MAX), {INT64_MAX - 2, INT64_MAX - 1});
  EXPECT_HOLDS(linspace(0, 1, 5), {0, 0.25, 0.5, 0.75, 1});
  EXPECT_HOLDS(linspace(0, 1, 4, {}, false), {0, 0.25, 0.5, 0.75});
  EXPECT_HOLDS(linspace(3, 7, 1), {3});
  EXPECT_EQ(linspace(0.1, 0.7, 7, float64)[-1].item(), 0.7);
  EXPECT_HOLDS(eye(2, 3, 1), {{0, 1, 0}, {0, 0, 1}});
}

TEST_P(Creation, CopiesItsInput) {
  std::array<std::int16_t, 4> values{1, 2, 3, 4};
  const Tensor x = asarray(values, {2, 2});
  values[0] = 9;
  EXPECT_EQ(x.dtype(), int16);
  EXPECT_HOLDS(x, {{1, 2}, {3, 4}});
}

TEST_P(Creation, MovesThroughSpans) {
  Tensor x = zeros({2, 2});
  const std::array<int, 4> in{1, 2, 3, 4};
  x.copy_from(std::span(in));
  std::array<double, 4> out{};
  x.T().copy_to(std::span(out));
  EXPECT_EQ(out, (std::array<double, 4>{1, 3, 2, 4}));
  EXPECT_EQ((x > 2).to_vector<bool>(), (std::vector{false, false, true, true}));
  x.fill(7);
  EXPECT_EQ((x[{1, 0}].item<int>()), 7);
  EXPECT_FAILS(ShapeError, "has 4 elements, not 3", x.copy_to(std::span(out).first(3)));
  EXPECT_FAILS(ShapeError, "item: a tensor of shape (2, 2)", x.item());
}

TEST_P(Creation, RankGoesTo64) {
  Shape shape = Shape::filled(64, 1);
  shape[0] = shape[31] = shape[63] = 2;
  EXPECT_HOLDS(squeeze(sum(counting(shape).T() + 1, {0, 63})), {14, 22});
  EXPECT_FAILS(ShapeError, "65 axes", zeros(Shape::filled(65, 1)));
  EXPECT_FAILS(ShapeError, "65 axes", expand_dims(zeros(shape)));
}

TEST_P(Creation, RefusesBadArgumentsBeforeAllocating) {
  const Stats cost = cost_of([] {
    EXPECT_FAILS(ShapeError, "zeros: shape (2, -1) has a negative extent", zeros({2, -1}));
    EXPECT_FAILS(ShapeError, "past the limit", ones({1L << 32, 1L << 32}));
    EXPECT_FAILS(ShapeError, "past the limit", ones({0, INT64_MAX, 4}));
    EXPECT_FAILS(ShapeError, "arange", arange(0, 1e30));
    EXPECT_FAILS(ShapeError, "linspace", linspace(0, 1, -1));
    EXPECT_FAILS(ValueError, "steps of 0", arange(0, 5, 0));
    EXPECT_FAILS(ValueError, "300 does not fit uint8", full({1}, 300, uint8));
    EXPECT_FAILS(ShapeError, "row [1] has length 1", asarray({{1, 2}, {3}}));
    EXPECT_FAILS(ShapeError, "3 elements do not fill", asarray(std::array{1, 2, 3}, {2, 2}));
    EXPECT_FAILS(ValueError, "no value", Tensor() + 1);
  });
  EXPECT_EQ(cost.peak_bytes, 0);
}

PLAIT_DEVICE_SUITE(Random, DeviceTest);

TEST_P(Random, FollowsThePublishedPhiloxVector) {
  // Counter 0 and key 0 give the words 6627e8d5 e169c58d; a draw takes its top bits from these.
  EXPECT_EQ(random::Generator(0).uniform({}, float64).item(),
            static_cast<double>(0xe169c58d6627e8d5U >> 11U) * 0x1p-53);
}

TEST_P(Random, GivesTheSameStreamOnEveryDevice) {
  random::Generator here(7);
  random::Generator there(7);
  EXPECT_TRUE(same(here.uniform({33, 7}), there.uniform({33, 7}, "cpu")));
  EXPECT_TRUE(same(here.integers({99}, INT64_MIN, 5), there.integers({99}, INT64_MIN, 5, "cpu")));
  EXPECT_TRUE(near(here.normal({99}), there.normal({99}, "cpu").to_vector<double>(), 1e-5));
}

TEST_P(Random, TwoDrawsContinueOneStream) {
  random::Generator whole(3);
  random::Generator parts(3);
  const Tensor first = parts.uniform({10});
  EXPECT_TRUE(same(concat({first, parts.uniform({5})}), whole.uniform({15})));
}

TEST_P(Random, HasTheRightMoments) {
  random::Generator generator(1);
  const Shape shape{200'000};
  const Tensor uniform = generator.uniform(shape, 2, 6);
  EXPECT_NEAR(mean(uniform).item(), 4, 0.02);
  EXPECT_NEAR(var(uniform).item(), 16.0 / 12, 0.02);
  const Tensor normal = generator.normal(shape, 1, 2);
  EXPECT_NEAR(mean(normal).item(), 1, 0.02);
  EXPECT_NEAR(plait::std(normal).item(), 2, 0.02);
  EXPECT_NEAR(mean(abs(normal - 1) < 2).item(), 0.6827, 0.005);
  const Tensor dice = generator.integers(shape, -1, 5);
  EXPECT_TRUE(
      near(mean(dice == arange(-1, 5)[{Slice(), newaxis}], -1), std::vector(6, 1.0 / 6), 0.005));
  EXPECT_LT(max(generator.uniform(shape, bfloat16)).item(), 1);
  EXPECT_FAILS(ValueError, "none from 3 up to 3", generator.integers({1}, 3, 3));
  EXPECT_FAILS(DTypeError, "uniform: cannot take int32", generator.uniform({1}, int32));
}

}  // namespace
}  // namespace plait::test

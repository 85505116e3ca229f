#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Manipulation, DeviceTest);

TEST_P(Manipulation, Views) {
  const Tensor x = counting({2, 3});
  EXPECT_HOLDS(x.T(), {{0, 3}, {1, 4}, {2, 5}});
  EXPECT_HOLDS(reshape(x.T(), {-1}), {0, 3, 1, 4, 2, 5});
  EXPECT_HOLDS(flip(x, 1), {{2, 1, 0}, {5, 4, 3}});
  EXPECT_HOLDS(flip(x), {{5, 4, 3}, {2, 1, 0}});
  EXPECT_HOLDS(diagonal(x, 1), {1, 5});
  EXPECT_HOLDS(diagonal(x * 2, -1), {6});
  EXPECT_HOLDS(select(x, 1, -1), {2, 5});
  EXPECT_HOLDS(broadcast_to(x[0], {2, 3}), {{0, 1, 2}, {0, 1, 2}});
  EXPECT_EQ(diagonal(x, 9).shape(), Shape{0});
  EXPECT_EQ(expand_dims(x, {0, -1}).shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(squeeze(zeros({1, 2, 1}), 0).shape(), (Shape{2, 1}));
  EXPECT_EQ(matrix_transpose(zeros({2, 3, 4})).shape(), (Shape{2, 4, 3}));
  EXPECT_TRUE(can_broadcast({3, 1}, {2, 1, 4}));
  EXPECT_FALSE(can_broadcast({3}, {4}));
}

TEST_P(Manipulation, ViewsCostNothing) {
  const Tensor x = counting({4, 6});
  const Stats cost = cost_of([&] {
    eval(x.T(), flip(x), reshape(x, {2, 2, 6}), x[{Slice(1, {}, 2), newaxis}], diagonal(x),
         broadcast_to(x, {1000, 4, 6}), contiguous(x), split(x, 2)[1]);
  });
  EXPECT_EQ(cost.kernels_launched, 0);
  EXPECT_EQ(cost.peak_bytes, 0);
}

TEST_P(Manipulation, ACopyLetsGoOfItsSource) {
  Tensor corner;
  const Stats cost = cost_of([&] {
    corner = copy(counting({100, 100})[{0, Slice(0, 2)}]);
    eval(corner);
  });
  EXPECT_EQ(cost.bytes_in_use, 16);
  EXPECT_HOLDS(corner, {0, 1});
}

TEST_P(Manipulation, PermutesALargeTensorOfShortAxes) {
  const Shape shape{7, 33, 15, 10, 6, 21};
  const Tensor x = counting(shape, int32);
  for (const Shape& order :
       {Shape{5, 4, 3, 2, 1, 0}, Shape{3, 0, 2, 1, 4, 5}, Shape{1, 5, 0, 4, 3, 2}}) {
    const Tensor y = permute_dims(x, order);
    const auto found = y.to_vector<std::int32_t>();
    const Shape steps{623'700, 18'900, 1260, 126, 21, 1};
    for (std::int64_t i = 0; i < y.size(); i += 7) {
      std::int64_t expected = 0;
      std::int64_t rest = i;
      for (int axis = 5; axis >= 0; rest /= y.shape(axis--)) {
        expected += rest % y.shape(axis) * steps[static_cast<int>(order[axis])];
      }
      ASSERT_EQ(found[i], expected) << order << " at " << i;
    }
  }
}

TEST_P(Manipulation, TransposesEveryItemSize) {
  for (const DType dtype : {uint8, int16, float32, float64, complex128}) {
    const Tensor x = astype(counting({3, 67, 131}) % 251, dtype);
    eval(x);
    const Tensor rows = arange(131)[{Slice(), newaxis, newaxis}];
    const Tensor expected =
        (rows + arange(3)[{Slice(), newaxis}] * 67 * 131 + arange(67) * 131) % 251;
    EXPECT_TRUE(same(contiguous(permute_dims(x, {2, 0, 1})), astype(expected, dtype)));
  }
}

TEST_P(Manipulation, JoinsAndSplits) {
  const Tensor x = counting({2, 2});
  EXPECT_HOLDS(concat({x, zeros({2, 0}), x.T() * 0.5}, 1), {{0, 1, 0, 1}, {2, 3, 0.5, 1.5}});
  EXPECT_HOLDS(stack({x[0], x[1], x[0]}, -1), {{0, 2, 0}, {1, 3, 1}});
  const std::vector<Tensor> parts = split(arange(6), {1, 4});
  ASSERT_EQ(parts.size(), 3);
  EXPECT_HOLDS(parts[1], {1, 2, 3});
  EXPECT_HOLDS(split(arange(6), 3)[2], {4, 5});
}

TEST_P(Manipulation, RepeatsAndRolls) {
  const Tensor x = counting({2, 2});
  EXPECT_HOLDS(repeat(x, 2), {0, 0, 1, 1, 2, 2, 3, 3});
  EXPECT_HOLDS(repeat(x, asarray({0, 3}), 1), {{1, 1, 1}, {3, 3, 3}});
  EXPECT_HOLDS(tile(x[1], {2, 2}), {{2, 3, 2, 3}, {2, 3, 2, 3}});
  EXPECT_HOLDS(roll(x, {-5}), {{1, 2}, {3, 0}});
  EXPECT_HOLDS(roll(x, {1}, {0, 1}), {{3, 2}, {1, 0}});
  EXPECT_EQ(moveaxis(zeros({2, 3, 4}), {0, 1}, {-1, 0}).shape(), (Shape{3, 4, 2}));
  EXPECT_FAILS(ValueError, "a count of -1", repeat(x, asarray({-1, 3}), 0));
  EXPECT_FAILS(ShapeError, "past the limit", tile(x, {INT64_MAX}));
}

TEST_P(Manipulation, Pads) {
  const Tensor x = asarray({1, 2, 3});
  EXPECT_HOLDS(pad(x, {{2, 1}}, PadMode::constant, 9), {9, 9, 1, 2, 3, 9});
  EXPECT_HOLDS(pad(x, {{2, 1}}, PadMode::edge), {1, 1, 1, 2, 3, 3});
  EXPECT_HOLDS(pad(x, {{5, 3}}, PadMode::reflect), {2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2});
  EXPECT_HOLDS(pad(x, {{4, 1}}, PadMode::wrap), {3, 1, 2, 3, 1, 2, 3, 1});
  EXPECT_HOLDS(pad(counting({2, 2}), {{1, 0}, {0, 1}}, PadMode::wrap),
               {{2, 3, 2}, {0, 1, 0}, {2, 3, 2}});
  EXPECT_HOLDS(pad(zeros({0}), {{1, 1}}, PadMode::constant, 4), {4, 4});
}

TEST_P(Manipulation, RefusesWhatDoesNotFit) {
  const Tensor x = counting({2, 3});
  EXPECT_FAILS(ShapeError, "cannot reshape (2, 3), of 6 elements, to (4, -1)", reshape(x, {4, -1}));
  EXPECT_FAILS(ShapeError, "more than one -1", reshape(x, {-1, -1}));
  EXPECT_FAILS(ShapeError, "name axis 0 twice", permute_dims(x, {0, -2}));
  EXPECT_FAILS(ShapeError, "flip: axis 2 is out of range", flip(x, 2));
  EXPECT_FAILS(ShapeError, "has 3 elements, not one", squeeze(x, 1));
  EXPECT_FAILS(ShapeError, "cannot broadcast (2, 3) to (3,)", broadcast_to(x, {3}));
  EXPECT_FAILS(ShapeError, "concat: shapes (2, 3) and (3, 2)", concat({x, x.T()}));
  EXPECT_FAILS(ShapeError, "no tensors", stack({}));
  EXPECT_FAILS(ShapeError, "do not make 2 equal parts", split(x, 2, 1));
  EXPECT_FAILS(ShapeError, "cannot pad axis 0 by -1", pad(x, {{-1, 0}}));
  EXPECT_FAILS(ShapeError, "no elements to repeat", pad(zeros({0}), {{1, 1}}, PadMode::edge));
}

}  // namespace
}  // namespace plait::test

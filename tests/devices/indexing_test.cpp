#include <complex>
#include <type_traits>

#include "support/device_test.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Indexing, DeviceTest);

template <class T>
concept WritableTemporary = requires(T x) { x[0].at(0); };
static_assert(!WritableTemporary<Tensor>);
static_assert(!std::is_assignable_v<Tensor, Tensor>);

TEST_P(Indexing, SlicesAsPythonDoes) {
  const Tensor x = arange(6);
  EXPECT_HOLDS(x[Slice(1, -1, 2)], {1, 3});
  EXPECT_HOLDS(x[Slice({}, {}, -2)], {5, 3, 1});
  EXPECT_HOLDS(x[Slice(-99, 2)], {0, 1});
  EXPECT_HOLDS(x[Slice(99, 3, -1)], {5, 4});
  EXPECT_HOLDS(x[Slice({}, {}, INT64_MIN)], {5});
  EXPECT_EQ(x[Slice(4, 2)].shape(), Shape{0});
  EXPECT_EQ((zeros({2, 3, 4})[{newaxis, ellipsis, 1}].shape()), (Shape{1, 2, 3}));
}

TEST_P(Indexing, GathersAsNumPyDoes) {
  const Tensor x = counting({2, 3, 4});
  const Tensor i = asarray({1, -2});
  EXPECT_HOLDS(take(x[0], i, 1), {{1, 2}, {5, 6}, {9, 10}});
  EXPECT_HOLDS(x[{1, i, i}], {17, 18});
  // Index tensors that stand apart give the first axes.
  EXPECT_HOLDS(x[{i, Slice(), i}], {{13, 17, 21}, {2, 6, 10}});
  EXPECT_HOLDS(x[{0, i[{Slice(), newaxis}], asarray({0, 3}, uint8)}], {{4, 7}, {4, 7}});
  EXPECT_EQ(x[zeros({0}, int64)].shape(), (Shape{0, 3, 4}));
  EXPECT_HOLDS(asarray({1i, 2.0 + 0i})[i], {2.0 + 0i, 1i});
}

TEST_P(Indexing, WritesBroadcastAndCast) {
  Tensor x = zeros({2, 3}, int32);
  x.at(0) = 2.9;
  x.at(Slice(), Slice({}, {}, -2)) = asarray({7, 8});
  x.at(1, 1) -= 5;
  x.at(ellipsis) *= 2;
  EXPECT_HOLDS(x, {{16, 4, 14}, {16, -10, 14}});
  EXPECT_EQ(x.dtype(), int32);
}

TEST_P(Indexing, TheLastOfEqualIndicesWins) {
  Tensor x = zeros({4}, complex128);
  x.at(arange(100'000) % 3) = arange(100'000) * 1i;
  EXPECT_HOLDS(x, {99'999i, 99'997i, 99'998i, 0i});

  Tensor y = counting({2, 3});
  y.at(Slice(), asarray({2, 0, 2})) += 10;
  EXPECT_HOLDS(y, {{10, 1, 12}, {13, 4, 15}});
}

TEST_P(Indexing, AWriteChangesOneTensorAlone) {
  Tensor x = counting({2, 3});
  const Tensor twin = x;
  const Tensor row = x[0];
  const Tensor pending = x * 2;
  x.at(0, 1) = 50;
  EXPECT_HOLDS(x, {{0, 50, 2}, {3, 4, 5}});
  EXPECT_HOLDS(twin, {{0, 1, 2}, {3, 4, 5}});
  EXPECT_HOLDS(row, {0, 1, 2});
  EXPECT_HOLDS(pending, {{0, 2, 4}, {6, 8, 10}});

  Tensor repeated = broadcast_to(row, {2, 3});
  repeated.at(0, 0) = 9;
  EXPECT_HOLDS(repeated, {{9, 1, 2}, {0, 1, 2}});
}

TEST_P(Indexing, AWriteReadsOldValuesWhereItOverlaps) {
  Tensor x = counting({5000});
  x.at(Slice(1, {})) = x[Slice(0, -1)];
  EXPECT_TRUE(same(x, maximum(arange(5000) - 1, 0)));
  Tensor pending = counting({3}) + 1;
  pending.at(Slice({}, {}, -1)) = pending;
  EXPECT_HOLDS(pending, {3, 2, 1});
  Tensor y = counting({70, 70});
  y += y.T();
  EXPECT_TRUE(same(y, (arange(70) + arange(70)[{Slice(), newaxis}]) * 71));
}

TEST_P(Indexing, AnIndexTensorOutOfRangeFailsTheCallOrOnAGpuTheNextRead) {
  const Tensor x = counting({3});
  if (on_host()) {
    EXPECT_FAILS(IndexError, "index 3 is out of range for axis 0, which has 3", x[asarray({0, 3})]);
  } else {
    const Tensor derived = sum(x[asarray({0, 3})] * 2);
    EXPECT_FAILS(IndexError, "index 3 is out of range for axis 0, which has 3", derived.item());
    EXPECT_FAILS(IndexError, "index 3", derived.item());
  }
  EXPECT_FAILS(IndexError, "index -4", synchronize(take(x, asarray({-4}))));
  EXPECT_FAILS(IndexError, "out of range", to_string(x[asarray({UINT64_MAX})]));
  EXPECT_HOLDS(x, {0, 1, 2});

  Tensor y = x;
  EXPECT_FAILS(IndexError, "index 7", y.at(asarray({7})) = 1);
  EXPECT_FAILS(IndexError, "index 7", y += x[asarray({7})]);
  EXPECT_HOLDS(y, {0, 1, 2});
}

TEST_P(Indexing, RefusesBadSubscripts) {
  Tensor x = counting({2, 3});
  EXPECT_FAILS(IndexError, "index -4 is out of range for axis 1", x[{0, -4}]);
  EXPECT_FAILS(IndexError, "3 indices are too many", x[{0, 0, 0}]);
  EXPECT_FAILS(IndexError, "only one ellipsis", x[{ellipsis, ellipsis}]);
  EXPECT_FAILS(IndexError, "integers or bools, not float32", x[zeros({1})]);
  EXPECT_FAILS(ValueError, "step of zero", x[Slice({}, {}, 0)]);
  EXPECT_FAILS(ShapeError, "cannot write shape (2,) to a part of shape (3,)", x.at(0) = arange(2));
  EXPECT_FAILS(DTypeError, "+=: a result of float32", x += 0.5);
  EXPECT_FAILS(ShapeError, "+=: a result of shape (2, 2, 3)", x += zeros({2, 1, 1}, int64));
  EXPECT_HOLDS(x, {{0, 1, 2}, {3, 4, 5}});
}

TEST_P(Indexing, WholeRowsArePickedWhateverTheirLengthAndStride) {
  const Tensor picks = (counting({7, 30}) * 11) % 50 - 25;
  const Tensor rows = where(picks < 0, picks + 25, picks)[{ellipsis, newaxis}];
  for (const std::int64_t length : {5, 33, 100, 3001}) {
    const Tensor x = counting({25, length}, int32);
    const Tensor expected = astype(rows * length + arange(length), int32);
    EXPECT_TRUE(same(x[picks], expected)) << length;
    EXPECT_TRUE(same(sum(flip(x, 1)[picks], -1), sum(expected, -1))) << length;
    EXPECT_TRUE(same(stack({x, -x})[{Slice(), picks}] * 2, stack({expected, -expected}) * 2));
  }
}

TEST_P(Indexing, RepeatedIndicesAddUp) {
  const Tensor x = counting({2, 3});
  EXPECT_HOLDS(index_add(x, asarray({1, -1, 0}), asarray({{10}, {20}, {30}})),
               {{30, 31, 32}, {33, 34, 35}});
  EXPECT_HOLDS(index_add(x, asarray({{2, 2}, {0, 2}}), 0.5, 1), {{0.5, 1, 3.5}, {3.5, 4, 6.5}});
  EXPECT_HOLDS(index_add(x, zeros({0}, int64), 1), {{0, 1, 2}, {3, 4, 5}});
  EXPECT_HOLDS(x, {{0, 1, 2}, {3, 4, 5}});
  for (const DType dtype : all_dtypes) {
    EXPECT_TRUE(same(index_add(zeros({3}, dtype), asarray({2, 0, 2}), ones({3}, dtype)),
                     astype(asarray({1, 0, 2}), dtype)));
  }
  EXPECT_FAILS(ShapeError, "index_add: cannot add shape (2,) to a part of shape (1, 3)",
               index_add(x, asarray({0}), ones({2})));
  EXPECT_FAILS(IndexError, "index_add: index 2 is out of range",
               synchronize(index_add(x, asarray({2}), 1)));
  EXPECT_FAILS(IndexError, "integers, not float32", index_add(x, ones({1}), 1));
}

TEST_P(Indexing, AddingMatchesAPlainLoopWhateverTheSkew) {
  for (const auto& [count, places, width] : std::vector<std::array<std::int64_t, 3>>{
           {33, 2, 1}, {64, 900, 3}, {70'001, 300, 1}, {2100, 50, 530}}) {
    // Half of the indices are zero, and the large ones are rare.
    const Tensor draws = random::Generator(4).integers({count}, 1, 2 * places);
    const Tensor indices = floor_divide(places - 1, draws);
    const Tensor values = astype(counting({width, count}) % 7, float32).T();
    const auto picks = indices.to_vector<std::int64_t>();
    const auto terms = values.to_vector<double>();
    std::vector<double> expected(places * width, 1);
    for (std::int64_t i = 0; i < count * width; ++i)
      expected[picks[i / width] * width + i % width] += terms[i];
    EXPECT_TRUE(near(index_add(ones({places, width}), indices, values), expected, 0)) << count;
  }
}

TEST_P(Indexing, ALongSumAtOneIndexStaysAccurate) {
  const Tensor sums = index_add(zeros({2}), zeros({300'000}, int64), 0.1);
  EXPECT_TRUE(near(sums, {30'000, 0}, 2e-6));
}

}  // namespace
}  // namespace plait::test

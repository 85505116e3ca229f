#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "support/device_test.h"
#include "support/reference.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Reduction, DeviceTest);

TEST_P(Reduction, OverAnyAxes) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_HOLDS(sum(x), 66);
  EXPECT_HOLDS(sum(x, {0, -1}), {14, 22, 30});
  EXPECT_HOLDS(prod(x, 1, keepdims), {{{0, 15}}, {{480, 693}}});
  EXPECT_HOLDS(mean(x, {1, 2}), {2.5, 8.5});
  EXPECT_HOLDS(var(x[0], 0, {}, 1), {4, 4});
  EXPECT_HOLDS(plait::std(x[0], 1), {0.5, 0.5, 0.5});
  EXPECT_HOLDS(min(x, 0) + max(x, 0), {{6, 8}, {10, 12}, {14, 16}});
  EXPECT_HOLDS(all(x, {1, 2}), {false, true});
  EXPECT_HOLDS(any(x > 10, {0, 1}), {false, true});
  EXPECT_TRUE(same(sum(x, Axes(Shape())), x));
}

TEST_P(Reduction, InEveryDType) {
  for (const DType dtype : all_dtypes) {
    if (dtype == bool_ || is_complex(dtype)) continue;
    const Tensor x = asarray({{3, 1, 4, 1}, {5, 9, 2, 9}}, dtype);
    EXPECT_HOLDS(sum(x, 1) + prod(x[0]) + min(x, 1) * max(x, 1), {25, 55}) << dtype;
    EXPECT_HOLDS(argmin(x, 1) * 10 + argmax(x, 1), {12, 21}) << dtype;
  }
  EXPECT_TRUE(same(sum(full({300}, 255, uint8)), full({}, 76500, uint64)));
  EXPECT_TRUE(same(sum(arange(9) > 2), full({}, 6)));
  EXPECT_TRUE(same(sum(full({3}, 100), {}, {}, int8), full({}, 44, int8)));
  const Tensor z = asarray({1.0 + 1i, 2.0 - 1i, 3i});
  EXPECT_HOLDS(mean(z), 1.0 + 1i);
  EXPECT_HOLDS(prod(z), -3.0 + 9i);
  EXPECT_TRUE(near(var(z), {10.0 / 3}));
}

TEST_P(Reduction, NanWinsWhereverItIs) {
  for (const std::int64_t at : {0, 31, 4097, 299'999}) {
    Tensor x = sample({300'000});
    x.at(at) = kNan;
    x.at(-1) = kNan;
    EXPECT_HOLDS(stack({min(x), max(x), sum(x)}), {kNan, kNan, kNan});
    EXPECT_HOLDS(stack({argmin(x), argmax(x)}), {at, at});
    EXPECT_EQ(argmax(reshape(x, {-1, 50}), 0)[at % 50].item<std::int64_t>(), at / 50);
  }
}

TEST_P(Reduction, TheFirstOfEqualElementsIsFound) {
  EXPECT_HOLDS(argmax(counting({500'000}) % 1000), 999);
  EXPECT_HOLDS(argmin(asarray({kInf, kInf})), 0);
  EXPECT_HOLDS(argmax(asarray({{0, 0, 1}, {1, 0, 0}}).T()), 1);
}

TEST_P(Reduction, OfNothing) {
  const Tensor x = zeros({0, 2});
  EXPECT_HOLDS(sum(x, 0), {0, 0});
  EXPECT_HOLDS(prod(x), 1);
  EXPECT_HOLDS(mean(x), kNan);
  EXPECT_HOLDS(all(x) & !any(x), true);
  EXPECT_HOLDS(var(ones({1}), {}, {}, 1), kNan);
  EXPECT_EQ(max(x, 1).shape(), Shape{0});
  EXPECT_FAILS(ShapeError, "max: there is nothing to reduce in shape (0, 2)", max(x, 0));
  EXPECT_FAILS(ShapeError, "sum: axis 2 is out of range for rank 2", sum(x, 2));
  EXPECT_FAILS(ShapeError, "twice", mean(x, {1, -1}));
  EXPECT_FAILS(DTypeError, "min: cannot take complex64", min(ones({2}, complex64)));
}

TEST_P(Reduction, LongSumsStayAccurate) {
  // A running float32 sum of ones stops at 2^24. The tensor fits WebGPU's least binding.
  const Tensor x = copy(ones({1 << 24, 2}));
  eval(x);
  EXPECT_HOLDS(mean(x), 1);
  EXPECT_HOLDS(mean(broadcast_to(x, {2, 1 << 24, 2}), {0, 1}), {1, 1});
  EXPECT_TRUE(near(mean(x * 0.1, 0), {0.1, 0.1}, 5e-7));
  EXPECT_TRUE(near(mean(x * 0.1), {0.1}, 5e-7));
  EXPECT_TRUE(near(mean(reshape(x, {-1, 64}) * 0.1, 0), std::vector(64, 0.1), 5e-7));
  EXPECT_TRUE(near(var(asarray({10001.0, 10002.0, 10003.0})), {2.0 / 3}));
}

TEST_P(Reduction, HalvesAreSummedInFloat32) {
  EXPECT_HOLDS(sum(ones({6000, 2}, float16), 0), {6000, 6000});
  EXPECT_HOLDS(sum(ones({2, 6000}, float16), 1), {6000, 6000});
  EXPECT_HOLDS(sum(ones({1024}, bfloat16)), 1024);
  EXPECT_HOLDS(mean(full({400}, 500, float16)), 500);
}

TEST_P(Reduction, PositionsAre64Bit) {
  constexpr std::int64_t kSize = (std::int64_t{1} << 31) + 9;
  Tensor x = zeros({kSize}, uint8);
  // A Vulkan or WebGPU device may have a lower limit for one tensor.
  if (!throws<OutOfMemoryError>([&] { x.at(-1) = 1; }, "limit for one tensor")) {
    EXPECT_EQ(argmax(x).item<std::int64_t>(), kSize - 1);
  }
  EXPECT_EQ(sum(arange(1L << 40)[Slice(1, {}, 1L << 38)]).item<std::int64_t>(), 4 + (6L << 38));
  x = {};
  release_cached_memory(GetParam());
}

TEST_P(Reduction, GivesTheSameBitsEachTime) {
  const Tensor x = sample({700, 1500});
  const Tensor first = stack({sum(x), sum(sum(x, 0) * 1.1)});
  for (int turn = 0; turn < 5; ++turn) {
    EXPECT_TRUE(same(stack({sum(x), sum(sum(x, 0) * 1.1)}), first));
  }
}

TEST_P(Reduction, OfProductsAlongEitherAxis) {
  for (const Point& shape : std::vector<Point>{{1, 5}, {700, 3}, {70, 33}, {3, 5001}}) {
    for (const DType dtype : {float32, float64}) {
      const Tensor a = counting(shape, dtype) % 11;
      const Tensor b = counting({shape[1]}, dtype) % 5;
      eval(a, b);
      std::vector<double> rows(shape[0]);
      std::vector<double> columns(shape[1]);
      for_each_point(shape, [&](const Point& at) {
        const auto product = static_cast<double>((at[0] * shape[1] + at[1]) % 11 * (at[1] % 5));
        rows[at[0]] += product;
        columns[at[1]] += product * product;
      });
      EXPECT_TRUE(near(sum(a * b, 1), rows, 0)) << a.shape();
      EXPECT_TRUE(near(sum(square(a * b), 0), columns, 0)) << a.shape();
    }
  }
}

/// Enough of them to fill a GPU, whose threads then take several in turn.
TEST_P(Reduction, OfManyShortRows) {
  const std::int64_t half = default_device().backend() == "cuda" ? 150'001 : 9001;
  for (const std::int64_t length : {3, 10, 32}) {
    const Tensor x = counting({half, 1, length}, int32) % 7;
    const Tensor y = x - reshape(asarray({0, 2}, int32), {2, 1});
    const std::vector<int> values = y.to_vector<int>();
    std::vector<double> spreads;
    std::vector<double> shifted;
    for (auto row = values.begin(); row != values.end(); row += length) {
      const auto top = std::max_element(row, row + length);
      spreads.push_back(static_cast<double>(100 * (top - row) + std::reduce(row, row + length)));
      for (const int value : std::span(row, length)) shifted.push_back(value - *top);
    }
    EXPECT_TRUE(near(100 * argmax(y, -1) + sum(y, -1), spreads, 0)) << length;
    EXPECT_TRUE(near(y - max(y, -1, keepdims), shifted, 0)) << length;
  }
}

/// Several passes, through each of the ways that rows are dealt out.
TEST_P(Reduction, SoftmaxAlongEitherAxisOfAnyShape) {
  for (const Point& shape : std::vector<Point>{
           {1, 7}, {3000, 3}, {65, 100}, {9, 1024}, {5, 5001}, {3, 20'000}, {1, 400'000}}) {
    const Tensor x = sample(shape);
    const Array values{shape, x.to_vector<double>()};
    std::vector<double> totals(shape[0]);
    for_each_point(shape, [&](const Point& at) { totals[at[0]] += std::exp(values(at)); });
    const auto length = static_cast<double>(shape[1]);
    const Array expected = tabulate(
        shape, [&](const Point& at) { return std::exp(values(at)) / totals[at[0]] * length; });

    EXPECT_TRUE(near(softmax(x, 1) * length, expected.values, 2e-6)) << x.shape();
    const Tensor turned = contiguous(x.T());
    eval(turned);
    const Tensor result = softmax(turned, 0) * length;
    eval(result);
    EXPECT_TRUE(near(result.T(), expected.values, 2e-6)) << x.shape();
  }
}

}  // namespace
}  // namespace plait::test

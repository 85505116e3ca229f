#include <algorithm>
#include <complex>
#include <numeric>

#include "support/device_test.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Sorting, DeviceTest);

TEST_P(Sorting, IsStableAtEveryLength) {
  random::Generator generator(1);
  for (const Shape& shape :
       std::vector<Shape>{{3, 1}, {700, 3}, {9, 64}, {3, 1025}, {4, 4200}, {1, 66'001}}) {
    for (const DType dtype : {int8, float16, float32, int64}) {
      if (itemsize(dtype) < 4 && shape[0] != 700 && shape[0] != 4) continue;
      const Tensor x = astype(generator.integers(shape, -50, 50), dtype);
      const auto values = x.to_vector<double>();
      for (const Order order : {Order::ascending, Order::descending}) {
        std::vector<double> positions(values.size());
        std::vector<double> sorted;
        for (std::int64_t row = 0; row < x.size(); row += shape[1]) {
          const std::span own(&positions[row], shape[1]);
          const auto value_at = [&](double at) {
            return values[row + static_cast<std::int64_t>(at)];
          };
          std::iota(own.begin(), own.end(), 0);
          std::ranges::sort(own, {}, [&](double at) {
            return std::pair(order == Order::ascending ? value_at(at) : -value_at(at), at);
          });
          std::ranges::transform(own, std::back_inserter(sorted), value_at);
        }
        EXPECT_TRUE(near(argsort(x, -1, order), positions, 0)) << shape;
        EXPECT_TRUE(near(sort(x.T(), 0, order).T(), sorted, 0)) << shape;
      }
    }
  }
}

TEST_P(Sorting, InEveryDType) {
  for (const DType dtype : all_dtypes) {
    EXPECT_TRUE(same(sort(asarray({1, 0, 1, 0}, dtype)), asarray({0, 0, 1, 1}, dtype)));
  }
  EXPECT_HOLDS(sort(asarray({UINT64_MAX, std::uint64_t{1}})), {1, UINT64_MAX});
  EXPECT_HOLDS(sort(asarray({1.0 + 2i, 5i, 1.0 - 1i})), {5i, 1.0 - 1i, 1.0 + 2i});
  EXPECT_EQ(argsort(zeros({2, 0})).shape(), (Shape{2, 0}));
}

TEST_P(Sorting, NanGoesLastAndZerosAreEqual) {
  for (const DType dtype : {float16, float32, float64}) {
    const Tensor x = asarray({-kNan, 0.0, kInf, -0.0, -kInf, kNan}, dtype);
    EXPECT_HOLDS(argsort(x), {4, 1, 3, 2, 0, 5});
    EXPECT_HOLDS(argsort(x, 0, Order::descending), {0, 5, 2, 1, 3, 4});
    EXPECT_HOLDS(sort(x) + 0, {-kInf, 0, 0, kInf, kNan, kNan});
  }
}

TEST_P(Sorting, KeepsTheSignOfEachZero) {
  for (const DType dtype : {float32, float64}) {
    const Tensor x = tile(asarray({0.0, -0.0, 2.0, -0.0}, dtype), {250});
    EXPECT_HOLDS(count_nonzero(signbit(sort(x))), 500);
  }
}

TEST_P(Sorting, NanGoesLastAndZerosAreEqualInLongRows) {
  constexpr std::int64_t kCopies = 44'000;
  for (const DType dtype : {bfloat16, float64}) {
    const Tensor x = tile(asarray({-kNan, 0.0, kInf, -0.0, -kInf, kNan}, dtype), {kCopies});
    const Tensor firsts = arange(kCopies) * 6;
    const auto both = [&](int a, int b) {
      return reshape(stack({firsts + a, firsts + b}, 1), {-1});
    };
    EXPECT_TRUE(same(argsort(x), concat({firsts + 4, both(1, 3), firsts + 2, both(0, 5)})));
  }
}

TEST_P(Sorting, TopK) {
  const Tensor x = asarray({{3, 9, 1, 9}, {0, 2, 8, 4}});
  EXPECT_HOLDS(top_k(x, 2).values, {{9, 9}, {8, 4}});
  EXPECT_HOLDS(top_k(x, 2).indices, {{1, 3}, {2, 3}});
  EXPECT_HOLDS(top_k(x, 1, 0, Order::ascending).indices[0], {1, 1, 0, 1});
  EXPECT_FAILS(ValueError, "cannot take 5 of 4", top_k(x, 5));
}

TEST_P(Sorting, TopKOfLongRowsIsTheStartOfAStableSort) {
  random::Generator generator(2);
  for (const auto& [length, k] : {std::pair(256, 16), std::pair(1001, 1), std::pair(5003, 40)}) {
    const Tensor draws = generator.integers({length, 4}, -60, 60);
    // The columns have few NaNs, many, nothing else, and nothing else but infinities.
    const Tensor floats = where(draws < asarray({-59, 0, 60, 59}), kNan,
                                where(arange(4) == 3, kInf, astype(draws, float32)));
    for (const Tensor& x : {floats, astype(draws, int8), draws > 58}) {
      for (const Order order : {Order::ascending, Order::descending}) {
        const TopK found = top_k(x, k, 0, order);
        EXPECT_TRUE(same(found.indices, argsort(x, 0, order)[Slice(0, k)])) << length;
        EXPECT_TRUE(same(found.values, sort(x, 0, order)[Slice(0, k)])) << length;
      }
    }
  }
}

TEST_P(Sorting, TopKSortsLittleOfALongRow) {
  const FusionScope fusion(true);
  const Tensor x = sample({4, 50'000});
  EXPECT_LT(cost_of([&] { eval(top_k(x, 5).values); }).bytes_written, x.size());
}

TEST_P(Sorting, ThreadsShareOneLongRow) {
  if (!on_host()) GTEST_SKIP() << "it is about the CPU's threads";
  const int threads = num_threads();
  const Tensor draws = random::Generator(3).integers({200'001}, -5000, 5000);
  for (const Tensor& x : {astype(draws, float32), draws, maximum(draws, 4990)}) {
    set_num_threads(1);
    const Tensor order = argsort(x, 0, Order::descending);
    const Tensor values = sort(x);
    set_num_threads(5);
    EXPECT_TRUE(same(argsort(x, 0, Order::descending), order));
    EXPECT_TRUE(same(sort(x), values));
  }
  set_num_threads(threads);
}

TEST_P(Sorting, ASparseMaskKeepsItsEnds) {
  const Tensor i = arange(200'001);
  EXPECT_HOLDS(nonzero((i % 65'536 == 0) | (i == 65'535) | (i == 200'000))[0],
               {0, 65'535, 65'536, 131'072, 196'608, 200'000});
}

TEST_P(Sorting, Searching) {
  const Tensor sorted = asarray({1.0, 2.0, 2.0, 5.0, kNan});
  const Tensor values = asarray({0.0, 2.0, 6.0, kNan});
  EXPECT_HOLDS(searchsorted(sorted, values), {0, 1, 4, 4});
  EXPECT_HOLDS(searchsorted(sorted, values, Side::right), {0, 3, 4, 5});
  EXPECT_HOLDS(searchsorted(asarray({7, 3}), 5, Side::left, asarray({1, 0})), 1);
  EXPECT_TRUE(same(searchsorted(arange(100'000) * 2, arange(1000) * 199),
                   floor_divide(arange(1000) * 199 + 1, 2)));
  EXPECT_HOLDS(isin(values, sorted), {false, true, false, false});
  EXPECT_HOLDS(isin(asarray({-1, INT64_MAX}), asarray({UINT64_MAX, std::uint64_t{1} << 63U})),
               {false, false});
}

TEST_P(Sorting, UniqueElements) {
  const Unique found = unique_all(asarray({{4.0, kNan, 0.0}, {4.0, -0.0, kNan}}));
  EXPECT_HOLDS(found.values, {0, 4, kNan, kNan});
  EXPECT_HOLDS(found.indices, {2, 0, 1, 5});
  EXPECT_HOLDS(found.inverse_indices, {{1, 2, 0}, {1, 0, 3}});
  EXPECT_HOLDS(found.counts, {2, 2, 1, 1});
  EXPECT_EQ(unique_all(zeros({0, 2})).counts.shape(), Shape{0});
}

TEST_P(Sorting, OnlyACountCrossesToTheHost) {
  const Tensor x = counting({300, 100}) % 7;
  for (const auto& work :
       std::vector<std::function<Tensor()>>{[&] { return nonzero(x)[1]; }, [&] { return x[x > 3]; },
                                            [&] { return unique_all(x).counts; }}) {
    EXPECT_EQ(cost_of([&] { eval(work()); }).host_transfers, on_host() ? 0 : 1);
  }
  Tensor y = x;
  EXPECT_EQ(cost_of([&] {
              y.at(y > 3) = 0;
              eval(sort(cumulative_sum(y, 1), 0));
            }).host_transfers,
            0);
}

TEST_P(Sorting, MasksReadAndWrite) {
  Tensor x = counting({2, 3});
  EXPECT_HOLDS(x[x % 2 == 1], {1, 3, 5});
  EXPECT_HOLDS(x[{Slice(), asarray({true, false, true})}], {{0, 2}, {3, 5}});
  EXPECT_EQ(x[full({}, false)].shape(), (Shape{0, 2, 3}));
  x.at(x > 3) = asarray({40, 50});
  x.at(asarray({true, false})) = -1;
  x.at(x == 3) += 27;
  EXPECT_HOLDS(x, {{-1, -1, -1}, {30, 40, 50}});
  EXPECT_HOLDS(nonzero(x > 30)[1], {1, 2});
  EXPECT_FAILS(IndexError, "a mask of shape (3,) does not fit shape (2, 3)", x[ones({3}, bool_)]);
}

PLAIT_DEVICE_SUITE(Cumulative, DeviceTest);

TEST_P(Cumulative, SumsAlongAnyAxisOfAnyShape) {
  for (const Shape& shape : std::vector<Shape>{
           {1, 5, 1}, {900, 33, 1}, {3, 2049, 1}, {1, 4'300'000, 1}, {2, 1100, 3}, {3, 40, 700}}) {
    const Tensor x = counting(shape) % 5;
    auto expected = x.to_vector<double>();
    for (std::int64_t i = 0; i < x.size(); ++i) {
      if (i / shape[2] % shape[1] > 0) expected[i] += expected[i - shape[2]];
    }
    EXPECT_TRUE(near(cumulative_sum(x, 1), expected, 0)) << shape;
    EXPECT_TRUE(near(cumulative_sum(x, 1, float32), expected, 0)) << shape;
  }
}

TEST_P(Cumulative, LongSumsStayAccurate) {
  EXPECT_TRUE(near(cumulative_sum(full({1 << 25}, 0.1))[-1], {0.1 * (1 << 25)}, 5e-6));
  EXPECT_HOLDS(cumulative_sum(ones({6000}, float16))[-1], 6000);
}

TEST_P(Cumulative, ProductsAndOtherDTypes) {
  EXPECT_HOLDS(cumulative_prod(asarray({2, -3, 4}, int8), {}, {}, true), {1, 2, -6, -24});
  EXPECT_HOLDS(cumulative_prod(full({5000}, 1i))[Slice(-3, {})] + 0,
               {-1.0 + 0i, 0.0 - 1i, 1.0 + 0i});
  EXPECT_HOLDS(cumulative_sum(asarray({1i, 1i, 2.0 + 1i})[Slice(1, {})]), {1i, 2.0 + 2i});
  EXPECT_HOLDS(cumulative_sum(asarray({-0.0, kInf, 1.0})), {-0.0, kInf, kInf});
  EXPECT_HOLDS(cumulative_sum(zeros({0}), {}, {}, true), {0});
  EXPECT_FAILS(ShapeError, "needs an axis", cumulative_sum(zeros({2, 2})));
}

TEST_P(Cumulative, Differences) {
  EXPECT_HOLDS(diff(asarray({1, 4, 9, 16}), 0, 2), {2, 2});
  EXPECT_HOLDS(diff(asarray({true, true, false}), 0, 1, full({}, false)), {true, false, true});
}

}  // namespace
}  // namespace plait::test

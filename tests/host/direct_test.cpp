// Small work on the CPU that is done directly, beside the same work planned.
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <limits>
#include <vector>

#include "support/device_test.h"

namespace plait::test {
namespace {

constexpr std::array kDTypes{bool_,  int8,    int32,   int64,     uint16,
                             uint64, float32, float64, complex64, complex128};

class CpuDirect : public testing::Test {
 protected:
  /// Whole numbers from -4 to 4, or fractions among which are special values.
  Tensor numbers(const Shape& shape, DType dtype, bool are_whole = false) {
    const auto draw = [&] {
      Tensor x = random_.uniform(shape, -4, 4, {float64});
      if (are_whole) return round(x);
      return where(x > 3.9, kNan, where(x < -3.9, -kInf, where(abs(x) < 0.1, -0.0, x)));
    };
    Tensor x = is_complex(dtype) ? draw() + draw() * std::complex(0.0, 1.0) : draw();
    x = astype(is_integer(dtype) ? astype(round(x), int8) : x, dtype);
    eval(x);
    return x;
  }

  /// Tensors of one shape that lie in memory in different ways.
  std::vector<Tensor> layouts(std::int64_t rows, std::int64_t columns, DType dtype,
                              bool are_whole = false) {
    const auto make = [&](const Shape& shape) { return numbers(shape, dtype, are_whole); };
    return {make({rows, columns}),
            make({columns, rows}).T(),
            make({rows, columns + 2})[{Slice(), Slice(1, columns + 1)}],
            flip(make({rows, columns})),
            broadcast_to(make({rows, 1}), {rows, columns}),
            broadcast_to(make({columns}), {rows, columns})};
  }

  /// If one way throws, so must the other.
  static testing::AssertionResult agree(const std::function<Tensor()>& work) {
    const auto result = [&](bool is_direct) {
      const DirectScope scope(is_direct);
      try {
        Tensor x = work();
        eval(x);
        return x;
      } catch (const Error&) {
        return Tensor();
      }
    };
    const Tensor direct = result(true);
    const Tensor planned = result(false);
    if (direct.has_value() && planned.has_value()) return same(direct, planned);
    return testing::AssertionResult(direct.has_value() == planned.has_value()) << "one threw";
  }

  /// Around a block, a long row and a tile.
  static constexpr std::array<std::array<std::int64_t, 2>, 8> kShapes{
      {{1, 1}, {1, 31}, {33, 1}, {3, 11}, {5, 97}, {70, 9}, {1, 1100}, {40, 50}}};

 private:
  DeviceScope device_{"cpu"};
  FusionScope fusion_{true};
  random::Generator random_{7};
};

TEST_F(CpuDirect, SmallWorkTakesNoPlan) {
  const DirectScope direct(true);
  Tensor a = numbers({13, 17}, float32);
  const Tensor picks = astype(abs(numbers({5}, float32, true)), int32);
  const Stats cost = cost_of([&] {
    a.at(Slice(1, 13)) = exp(a[Slice(0, 12)]) * 2 + 1;
    for (const Tensor& x : {sum(a * a, 0), matmul(a, a.T()), concat({a, a}), a[picks]}) eval(x);
  });
  EXPECT_EQ(cost.plans_made, 0);
  EXPECT_GT(cost.kernels_launched, 0);
}

TEST_F(CpuDirect, EveryFunctionGivesThePlannedBits) {
  constexpr std::array<Tensor (*)(Tensor), 16> kUnary{
      negative, abs, floor, round, sqrt, exp,  expm1, log,
      log1p,    sin, tan,   acos,  tanh, sign, isnan, bitwise_invert};
  constexpr std::array<Tensor (*)(Operand, Operand), 16> kBinary{
      add,          subtract,  multiply,    divide,
      floor_divide, remainder, pow,         minimum,
      atan2,        hypot,     copysign,    nextafter,
      less,         not_equal, bitwise_xor, bitwise_left_shift};
  for (const DType dtype : kDTypes) {
    for (const std::int64_t length : {1, 7, 32, 77}) {
      SCOPED_TRACE(testing::Message() << length << " of " << dtype);
      const Tensor a = numbers({length}, dtype);
      const Tensor b = numbers({length}, dtype);
      for (const auto function : kUnary) EXPECT_TRUE(agree([&] { return function(a); }));
      for (const auto function : kBinary) {
        EXPECT_TRUE(agree([&] { return function(a, b); }));
        EXPECT_TRUE(agree([&] { return function(3, b); }));
      }
      for (const DType other : kDTypes) EXPECT_TRUE(agree([&] { return astype(a, other); }));
    }
  }
}

TEST_F(CpuDirect, OneMapOfWholeArraysTakesNoPlanPastTheLimits) {
  const auto check = [&](const std::function<Tensor()>& work) {
    EXPECT_TRUE(agree(work));
    const DirectScope direct(true);
    EXPECT_EQ(cost_of([&] { eval(work()); }).kernels_launched, 1);
  };
  for (const std::int64_t length : {5, 40'001}) {
    for (const DType dtype : {float16, bfloat16, float64, complex64, complex128}) {
      SCOPED_TRACE(testing::Message() << length << " of " << dtype);
      const Tensor a = numbers({length}, dtype, is_complex(dtype));
      const Tensor b = numbers({length}, dtype, is_complex(dtype));
      check([&] { return -a; });
      check([&] { return abs(a); });
      check([&] { return a * b; });
      check([&] { return 3 - b; });
    }
  }
  const Tensor z = numbers({40'003}, complex64);
  const DirectScope direct(true);
  EXPECT_EQ(cost_of([&] { eval(z * z); }).plans_made, 0);
}

TEST_F(CpuDirect, AnUpdateInPlaceReachesEachElementOnce) {
  const DirectScope direct(true);
  for (const std::int64_t length : {31, 32, 33, 700, 4001}) {
    Tensor x = arange(static_cast<double>(length + 1));
    const Tensor ones = x * 0 + 1;
    eval(x, ones);
    const Slice rest(1, length + 1);
    x.at(rest) -= ones[rest];
    x.at(rest) *= 2;
    EXPECT_TRUE(same(x[rest], arange(static_cast<double>(length)) * 2)) << length;
  }
}

TEST_F(CpuDirect, EveryLayoutGivesThePlannedValues) {
  for (const DType dtype : {int8, float32, float64, complex64}) {
    for (const auto [rows, columns] : kShapes) {
      SCOPED_TRACE(testing::Message() << rows << " by " << columns << " of " << dtype);
      const std::vector<Tensor> all = layouts(rows, columns, dtype, true);
      const Tensor picks = astype(numbers({9}, float32, true), int64) % rows - 1;
      for (const Tensor& a : all) {
        for (const Axes& axes : {Axes(), Axes(0), Axes(1)}) {
          EXPECT_TRUE(agree([&] { return sum(a, axes) + 0; }));
          EXPECT_TRUE(agree([&] { return max(a, axes) + 0; }));
        }
        EXPECT_TRUE(agree([&] { return argmin(a, 0); }));
        EXPECT_TRUE(agree([&] { return argmax(a, 1); }));
        EXPECT_TRUE(agree([&] { return a[picks]; }));
        EXPECT_TRUE(agree([&] { return a[a != 1]; }));
        for (const Tensor& b : all) {
          EXPECT_TRUE(agree([&] { return where(a == b, 5, a - b); }));
          EXPECT_TRUE(agree([&] { return concat({a + b, b, a}, 1); }));
          EXPECT_TRUE(agree([&] { return matmul(a, b.T()) + 0; }));
          EXPECT_TRUE(agree([&] { return matmul(a[0], b.T()) + 0; }));
        }
      }
    }
  }
}

TEST_F(CpuDirect, WritesThatOverlapTheirValuesGiveThePlannedValues) {
  const Slice all;
  const Slice front(0, -1);
  const Slice back(1, std::nullopt);
  for (const DType dtype : {int8, float64, complex64}) {
    for (const std::int64_t side : {2, 7, 33, 100}) {
      const Tensor start = numbers({side, side}, dtype, true);
      const auto check = [&](const std::function<void(Tensor&)>& write) {
        EXPECT_TRUE(agree([&] {
          Tensor x = copy(start);
          eval(x);
          const Tensor before = x[0] * 2;
          write(x);
          return concat({x, before[newaxis]});
        })) << side
            << " of " << dtype;
      };
      check([&](Tensor& x) { x.at(back) = x[front]; });
      check([&](Tensor& x) { x.at(front) = x[back] + 1; });
      check([&](Tensor& x) { x.at(back) += x[front]; });
      check([&](Tensor& x) { x.at(all, back) -= start[{all, front}]; });
      check([&](Tensor& x) { x.at(back, back) = x[{back, back}].T(); });
      check([&](Tensor& x) { x.at(all, 1) = x[1] * 3; });
      check([&](Tensor& x) { x.at(back) = x[1] - x[0]; });
      check([&](Tensor& x) { x.at(1) = flip(x[1]); });
      check([&](Tensor& x) { x.at(1) = sum(x, 1); });
      check([&](Tensor& x) { x.at(start != 0) = 9; });
    }
  }
}

}  // namespace
}  // namespace plait::test

#include <algorithm>
#include <cmath>
#include <complex>

#include "support/device_test.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Elementwise, DeviceTest);

TEST_P(Elementwise, ArithmeticWorksInEveryDType) {
  for (const DType dtype : all_dtypes) {
    if (dtype == bool_) continue;
    const Tensor a = asarray({{6}, {9}}, dtype);
    const Tensor b = asarray({1, 2, 3}, dtype);
    const Tensor result = (a + b) * b - 2 * square(b) + where(a == 6, b, 0);
    EXPECT_EQ(result.dtype(), dtype);
    EXPECT_HOLDS(result, {{6, 10, 12}, {8, 14, 18}});
  }
}

TEST_P(Elementwise, Promotion) {
  const auto sum_type = [](DType a, DType b) { return (ones({1}, a) + ones({1}, b)).dtype(); };
  EXPECT_EQ(sum_type(int8, uint8), int16);
  EXPECT_EQ(sum_type(int64, uint64), float64);
  EXPECT_EQ(sum_type(int64, float16), float16);
  EXPECT_EQ(sum_type(float16, bfloat16), float32);
  EXPECT_EQ(sum_type(float64, complex64), complex128);
  EXPECT_EQ(sum_type(bool_, uint8), uint8);
  EXPECT_EQ((ones({1}, int8) + 1).dtype(), int8);
  EXPECT_EQ((ones({1}, float16) * 0.1).dtype(), float16);
  EXPECT_EQ((ones({1}, int8) * 0.1).dtype(), float32);
  EXPECT_EQ((ones({1}, float64) * 1i).dtype(), complex128);
  EXPECT_EQ((ones({1}, float16) + ones({}, float64)).dtype(), float64);
}

TEST_P(Elementwise, IntegersWrapAndDivideDownwards) {
  const Tensor a = asarray({7, -7, 7, -7, 5, -128}, int8);
  const Tensor b = asarray({2, 2, -2, -2, 0, -1}, int8);
  EXPECT_HOLDS(floor_divide(a, b), {3, -4, -4, 3, 0, -128});
  EXPECT_HOLDS(a % b, {1, 1, -1, -1, 0, 0});
  EXPECT_HOLDS(a * 20, {-116, 116, -116, 116, 100, 0});
  EXPECT_HOLDS(abs(a), {7, 7, 7, 7, 5, -128});
  EXPECT_HOLDS(floor_divide(asarray({INT64_MIN}), -1), {INT64_MIN});
  EXPECT_HOLDS(asarray({INT32_MAX}, int32) + 1 < 0, {true});
  EXPECT_HOLDS(-asarray({1}, uint16) * 65535, {1});
  EXPECT_HOLDS(pow(asarray({3, -1, 2, 0}), asarray({39, 3, 1, 0})),
               {4052555153018976267, -1, 2, 1});
  EXPECT_HOLDS(asarray({1, 3}) / 2, {0.5, 1.5});
}

TEST_P(Elementwise, EveryIntegerDTypeDividesAndShiftsAsInt64Does) {
  for (const DType dtype : {int8, uint8, int16, uint16, int32, uint32}) {
    const std::int64_t low = iinfo(dtype).min;
    const auto high = static_cast<std::int64_t>(iinfo(dtype).max);
    const std::vector<std::int64_t> edges{low, low + 1, high, high - 1, high / 3, -1, 0, 1, 3, -7};
    const Tensor b = astype(asarray(edges), dtype);
    const Tensor a = b[{Slice(), newaxis}];
    const Tensor wide = astype(a, int64);
    EXPECT_TRUE(same(floor_divide(a, b), astype(floor_divide(wide, b), dtype))) << dtype;
    EXPECT_TRUE(same(a % b, astype(wide % b, dtype))) << dtype;
    EXPECT_TRUE(same(stack({a >> 3, a << 7, a >> 40}),
                     astype(stack({floor_divide(wide, 8), wide * 128, wide >> 63}), dtype)));
  }
}

TEST_P(Elementwise, WideIntegersDivideExactlyAtEverySize) {
  for (const int bits : {5, 31, 48, 49, 50, 52, 53, 62}) {
    std::vector<std::int64_t> dividends;
    for (std::int64_t i = -40; i < 40; ++i)
      dividends.push_back((i % 2 == 0 ? 1 : -1) * ((std::int64_t{1} << bits) - 41 + i));
    const std::int64_t large = (std::int64_t{1} << bits) - 40;
    for (const std::int64_t b :
         {std::int64_t{1}, std::int64_t{-1}, std::int64_t{7}, std::int64_t{-7}, large, -large}) {
      std::vector<std::int64_t> quotients;
      std::vector<std::int64_t> rests;
      for (const std::int64_t a : dividends) {
        quotients.push_back(a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0));
        rests.push_back(a - quotients.back() * b);
      }
      const Tensor a = asarray(dividends);
      for (const Operand& by : {Operand(b), Operand(asarray(std::vector(dividends.size(), b)))}) {
        EXPECT_TRUE(same(floor_divide(a, by), asarray(quotients))) << bits << " bits over " << b;
        EXPECT_TRUE(same(a % by, asarray(rests))) << bits << " bits over " << b;
      }
    }
  }
  const Tensor top = astype(asarray({-1, -2}), uint64);
  EXPECT_HOLDS(astype(floor_divide(top, 2), int64), {INT64_MAX, INT64_MAX});
  EXPECT_HOLDS(astype(top % 10, int64), {5, 4});
}

TEST_P(Elementwise, FloatsDivideDownwards) {
  const Tensor a = asarray({1.0, -1.0, 5.5, 1.0, -0.0, -1.0}, float64);
  const Tensor b = asarray({0.1, 3.0, -2.0, 0.0, 2.0, kInf}, float64);
  EXPECT_HOLDS(floor_divide(a, b), {9, -1, -3, kInf, -0.0, -0.0});
  EXPECT_HOLDS(a % b, {0.09999999999999995, 2, -0.5, kNan, 0.0, kInf});
}

TEST_P(Elementwise, RemaindersOfFloatsAreExactWhateverTheQuotient) {
  for (const DType dtype : {float32, float64}) {
    const Tensor b = sample({4000}, dtype);
    const Tensor scale = pow(2, astype(arange(4000) / 60, dtype) - 4);
    // Beside a multiple of the divisor, a rounded quotient may be one too high.
    const Tensor multiple = b * ceil(scale * sample({4000}, dtype));
    for (const Tensor& a : {scale, multiple, nextafter(multiple, 0), b}) {
      std::vector<double> rests = a.to_vector<double>();
      std::ranges::transform(rests, b.to_vector<double>(), rests.begin(),
                             [](double x, double y) { return std::fmod(x, y); });
      EXPECT_TRUE(near(a % b, rests, 0)) << dtype;
      EXPECT_TRUE(near(-(-a % -b), rests, 0)) << dtype;
    }
  }
}

TEST_P(Elementwise, SpecialValues) {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Tensor x = asarray({kNan, -kInf, -0.0, 0.5, 2.5, -1.5}, dtype);
    EXPECT_HOLDS(maximum(x, 1), {kNan, 1, 1, 1, 2.5, 1});
    EXPECT_HOLDS(minimum(-1, x), {kNan, -kInf, -1, -1, -1, -1.5});
    EXPECT_HOLDS(clip(x, -1, 1), {kNan, -1, -0.0, 0.5, 1, -1});
    EXPECT_HOLDS(round(x), {kNan, -kInf, -0.0, 0, 2, -2});
    EXPECT_HOLDS(ceil(-x) + floor(x) + trunc(x), {kNan, kNan, -0.0 + 0.0, 0, 2, -1});
    EXPECT_HOLDS(sign(x), {kNan, -1, 0, 1, 1, -1});
    EXPECT_HOLDS(x * 0 + x, {kNan, kNan, -0.0, 0.5, 2.5, -1.5});
    EXPECT_HOLDS(isnan(x) | isinf(x), {1, 1, 0, 0, 0, 0});
    EXPECT_HOLDS(isfinite(x) & signbit(x), {0, 0, 1, 0, 0, 1});
    EXPECT_HOLDS(x >= x, {0, 1, 1, 1, 1, 1});
    EXPECT_HOLDS(pow(x, 0), {1, 1, 1, 1, 1, 1});
    EXPECT_HOLDS(logaddexp(x, -kInf), {kNan, -kInf, 0, 0.5, 2.5, -1.5});
  }
}

TEST_P(Elementwise, NextAfter) {
  EXPECT_HOLDS(nextafter(asarray({1, 0, kInf}, float16), -1), {1 - 0x1p-11, -0x1p-24, 65504});
  EXPECT_HOLDS(nextafter(asarray({1, -2}, bfloat16), 9), {1 + 0x1p-7, -2 + 0x1p-7});
  EXPECT_HOLDS(nextafter(asarray({1, 0}, float32), 9), {1 + 0x1p-23, 0x1p-149});
}

TEST_P(Elementwise, ComparesIntegersExactly) {
  const Tensor big = asarray({UINT64_MAX, std::uint64_t{1} << 63U});
  EXPECT_HOLDS(asarray({-1, INT64_MAX}) < big, {true, true});
  EXPECT_HOLDS(asarray({-1, INT64_MAX}) == big, {false, false});
  EXPECT_HOLDS(asarray({0, 255}, uint8) > -1, {true, true});
  EXPECT_HOLDS(asarray({0, 255}, uint8) == 256, {false, false});
}

TEST_P(Elementwise, BitsAndLogic) {
  const Tensor x = asarray({-8, 5}, int16);
  EXPECT_HOLDS(((x & 6) | 1) ^ 2, {3, 7});
  EXPECT_HOLDS(~x, {7, -6});
  EXPECT_HOLDS(x >> 1, {-4, 2});
  EXPECT_HOLDS(x >> 16, {-1, 0});
  EXPECT_HOLDS(x << 13, {0, -24576});
  EXPECT_HOLDS(x << -1, {0, 0});
  const Tensor truth = asarray({true, false});
  EXPECT_HOLDS(~truth, {false, true});
  EXPECT_HOLDS(astype(truth + truth, int32), {1, 0});
  EXPECT_HOLDS(logical_and(asarray({0.5, kNan, -0.0}), 2), {true, true, false});
  EXPECT_HOLDS(logical_xor(!truth, logical_or(truth, 1)), {true, false});
}

TEST_P(Elementwise, CastsToIntegersSaturate) {
  for (const DType from : {float32, float64}) {
    const Tensor x = asarray({kNan, -kInf, -1.9, 300.7, 1e30}, from);
    EXPECT_HOLDS(astype(x, int8), {0, -128, -1, 127, 127});
    EXPECT_HOLDS(astype(x, uint16), {0, 0, 0, 300, 65535});
    EXPECT_HOLDS(astype(x, int32), {0, INT32_MIN, -1, 300, INT32_MAX});
    EXPECT_HOLDS(astype(x, int64), {0, INT64_MIN, -1, 300, INT64_MAX});
    EXPECT_HOLDS(astype(x, uint64), {0, 0, 0, 300, UINT64_MAX});
  }
}

TEST_P(Elementwise, CastsBetweenEveryPairOfDTypes) {
  for (const DType from : all_dtypes) {
    const Tensor x = asarray({0, 1, from == bool_ ? 1 : 100}, from);
    Tensor total = zeros({3}, complex128);
    int count = 0;
    for (const DType to : all_dtypes) {
      if (to == bool_ || (is_complex(from) && !is_complex(to))) continue;
      total += astype(x, to);
      ++count;
    }
    EXPECT_HOLDS(total, {0, count, count * (from == bool_ ? 1 : 100)}) << from;
    EXPECT_HOLDS(astype(x, bool_), {false, true, true}) << from;
  }
}

TEST_P(Elementwise, EveryRoundingToHalfIsKept) {
  EXPECT_HOLDS(astype(astype(asarray({2049.0, 2051.0, 65520.0}), float16), float32),
               {2048, 2052, kInf});
  EXPECT_HOLDS(asarray({2048}, float16) + 1 + 1, {2048});
  EXPECT_HOLDS(asarray({256}, bfloat16) + 1 + 1, {256});
  // Through float32 these would be rounded twice, and down.
  EXPECT_HOLDS(astype(asarray({2049.00000001}, float64), float16), {2050});
  EXPECT_HOLDS(astype(asarray({257.00000001}, float64), bfloat16), {258});
}

TEST_P(Elementwise, EveryHalfSurvivesARoundTrip) {
  std::vector<std::uint16_t> bits(65536);
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = i;
  for (const DType dtype : {float16, bfloat16}) {
    const Tensor x = asarray(std::as_bytes(std::span(bits)), dtype, {65536});
    const Tensor wide = astype(x, float32);
    eval(wide);
    EXPECT_TRUE(same(astype(wide, dtype), x));
  }
}

TEST_P(Elementwise, HalvesAreMovedAndChangeSignExactly) {
  for (const DType dtype : {float16, bfloat16}) {
    const Tensor x = asarray({{-1.5, 0.0, kNan}, {-kInf, -0.0, 3.0}}, dtype);
    EXPECT_HOLDS(abs(x), {{1.5, 0.0, kNan}, {kInf, 0.0, 3.0}});
    EXPECT_HOLDS(-abs(x.T()), {{-1.5, -kInf}, {-0.0, -0.0}, {kNan, -3.0}});
    EXPECT_HOLDS(-x[asarray({1})], {{kInf, 0.0, -3.0}});
    EXPECT_HOLDS(copy(broadcast_to(-x[1][2], {2})), {-3, -3});
    Tensor y = copy(x[1]);
    eval(y);
    const Tensor sizes = abs(y);
    y = -y;
    eval(y, sizes);
    EXPECT_HOLDS(stack({y, sizes}), {{kInf, 0.0, -3.0}, {kInf, 0.0, 3.0}});
  }
}

TEST_P(Elementwise, ProductsAreRoundedBeforeSums) {
  const Tensor x = asarray(std::vector(100, 1 + 0x1p-12F));
  EXPECT_EQ(max(abs(x * x - (1 + 0x1p-11))).item(), 0);
}

/// Backends move such pairs together, where their place in memory allows.
TEST_P(Elementwise, OfInterleavedOperands) {
  for (const DType dtype : {float32, float64}) {
    for (const std::int64_t count : {7, 4096, 5001}) {
      const Tensor steps = counting({count}, dtype);
      Tensor x = counting({2 * count + 2}, dtype);
      const auto every_other = [&](std::int64_t first) {
        return Slice(first, first + 2 * count, 2);
      };
      for (const std::int64_t first : {0, 1, 2}) {
        EXPECT_TRUE(
            same(x[every_other(first)] + 2 * x[every_other(first + 1)], 6 * steps + 3 * first + 2));
      }
      Tensor z = copy(steps * (1.0 + 2i));
      eval(z);
      EXPECT_TRUE(same(z[Slice(1, {})] - z[Slice(0, -1)], full({count - 1}, 1.0 + 2i, z.dtype())));
      z *= 1i;
      EXPECT_TRUE(same(real(z) + imag(z), 0 - steps));
      x.at(every_other(1)) = x[every_other(0)];
      EXPECT_TRUE(same(x[Slice(0, -2)], repeat(2 * steps, 2)));
    }
  }
}

TEST_P(Elementwise, EmptyTensorsLaunchNothing) {
  const Stats cost = cost_of([] {
    const Tensor result = exp(zeros({0, 3}) + zeros({2, 1, 1}));
    EXPECT_EQ(result.shape(), (Shape{2, 0, 3}));
    EXPECT_TRUE(result.to_vector<float>().empty());
  });
  EXPECT_EQ(cost.kernels_launched, 0);
}

TEST_P(Elementwise, RefusesAtTheCall) {
  const Tensor x = zeros({2, 3});
  EXPECT_FAILS(ShapeError, "add: cannot broadcast (2, 3) with (2,)", x + zeros({2}));
  EXPECT_FAILS(ShapeError, "where: cannot broadcast", where(x > 0, zeros({4}), 1));
  EXPECT_FAILS(DTypeError, "bitwise_and: cannot take float32", x & 1);
  EXPECT_FAILS(DTypeError, "less: cannot take complex64", x < 1i);
  EXPECT_FAILS(DTypeError, "use logical_not", -(x > 0));
  EXPECT_FAILS(DTypeError, "imaginary part", astype(x * 1i, float32));
  EXPECT_FAILS(ValueError, "add: 128 does not fit int8", zeros({1}, int8) + 128);
  EXPECT_FAILS(ValueError, "negative power -1", pow(arange(3), -1));
}

}  // namespace
}  // namespace plait::test

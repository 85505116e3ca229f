// The maths functions against the C library's long double ones.
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <random>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Accuracy, DeviceTest);

constexpr double kMaxUlp = 4;

/// Special values, the edges of overflow, numbers of every exponent, and many of moderate size.
template <class T>
std::vector<T> arguments(unsigned seed) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::vector<T> values;
  for (const T size : {T(0), T(0.5), T(1), T(2), T(3), T(88.7), T(89.4), T(103), T(709.7), T(710.4),
                       T(744), Limits::denorm_min(), Limits::min(), Limits::max(),
                       Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {size, -size});
  }
  // As the second argument, each of these meets each of them as the first.
  const std::vector<T> special = std::move(values);
  values = {};
  for (const T a : special) {
    for (const T b : special) values.push_back(seed == 0 ? a : b);
  }
  std::mt19937_64 random(seed);
  for (int i = 0; i < 10'000; ++i) {
    const T unit = std::uniform_real_distribution<T>(-1, 1)(random);
    values.insert(values.end(), {std::bit_cast<T>(static_cast<Bits>(random())), unit, unit * 10,
                                 unit * 100, 1 + unit / 64});
  }
  return values;
}

template <class T>
double ulp_error(T found, long double exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(found)) {
    return std::isnan(rounded) && std::isnan(found) ? 0 : kInf;
  }
  if (exact == 0 || std::isinf(exact) || found == rounded) {
    return found == rounded && std::signbit(found) == std::signbit(rounded) ? 0 : kInf;
  }
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(found - exact), Limits::digits - 1 - exponent));
}

/// Where subnormals may be flushed, each argument and the result is taken either way.
template <class T, class Exact>
double least_error(T found, T a, T b, const Exact& exact, bool may_flush) {
  const auto flushed = [&](auto x) {
    return may_flush && std::abs(x) < std::numeric_limits<T>::min() ? x * 0 : x;
  };
  double least = kInf;
  for (const T x : {a, flushed(a)}) {
    for (const T y : {b, flushed(b)}) {
      const long double wanted = exact(x, y);
      least = std::min({least, ulp_error(found, wanted), ulp_error(found, flushed(wanted))});
      if (least <= kMaxUlp) return least;
    }
  }
  return least;
}

template <class T, class Exact>
void expect_accurate(const char* name, const Tensor& result, const Exact& exact) {
  static const std::vector<T> first = arguments<T>(0);
  static const std::vector<T> second = arguments<T>(1);
  const std::vector<T> found = result.to_vector<T>();
  const bool may_flush =
      result.device().backend() == "vulkan" || result.device().backend() == "webgpu";
  for (std::size_t i = 0; i < found.size(); ++i) {
    ASSERT_LE(least_error(found[i], first[i], second[i], exact, may_flush), kMaxUlp)
        << name << " of " << std::hexfloat << first[i] << " (and " << second[i] << ") is "
        << found[i];
  }
}

template <class T>
void check_real_functions() {
  const Tensor x = asarray(arguments<T>(0));
  const Tensor y = asarray(arguments<T>(1));
  const auto unary = [&](const char* name, Tensor (*own)(Tensor),
                         long double (*exact)(long double)) {
    expect_accurate<T>(name, own(x), [&](T a, T /*b*/) { return exact(a); });
  };
  unary("sqrt", sqrt, sqrtl);
  unary("rsqrt", rsqrt, [](long double a) { return 1 / sqrtl(a); });
  unary("exp", exp, expl);
  unary("expm1", expm1, expm1l);
  unary("log", log, logl);
  unary("log1p", log1p, log1pl);
  unary("log2", log2, log2l);
  unary("log10", log10, log10l);
  unary("sin", sin, sinl);
  unary("cos", cos, cosl);
  unary("tan", tan, tanl);
  unary("asin", asin, asinl);
  unary("acos", acos, acosl);
  unary("atan", atan, atanl);
  unary("sinh", sinh, sinhl);
  unary("cosh", cosh, coshl);
  unary("tanh", tanh, tanhl);
  unary("asinh", asinh, asinhl);
  unary("acosh", acosh, acoshl);
  unary("atanh", atanh, atanhl);
  unary("erf", erf, erfl);
  expect_accurate<T>("pow", pow(x, y), powl);
  expect_accurate<T>("cube", pow(x, 3), [](T a, T /*b*/) { return powl(a, 3); });
  expect_accurate<T>("atan2", atan2(x, y), atan2l);
  expect_accurate<T>("hypot", hypot(x, y), hypotl);
}

TEST_P(Accuracy, Float32IsWithinFourUlp) { check_real_functions<float>(); }
TEST_P(Accuracy, Float64IsWithinFourUlp) { check_real_functions<double>(); }

TEST_P(Accuracy, WholePowersAndLogarithmsAreExact) {
  for (const DType dtype : {float32, float64}) {
    const Tensor counts = astype(arange(11), dtype);
    for (const int base : {2, 3, 5})
      EXPECT_TRUE(same(pow(base, counts), astype(pow(base, arange(11)), dtype))) << dtype;
    const Tensor twos = counts * 24 - (on_host() ? 140 : 120);
    EXPECT_TRUE(same(log2(pow(2, twos)), twos)) << dtype;
    EXPECT_TRUE(same(log10(pow(10, counts * 7 - 35)), counts * 7 - 35)) << dtype;
  }
}

using Exact = std::complex<long double>;

/// Points all round the origin, near and far, and on both sides of each branch cut.
std::vector<std::complex<double>> complex_arguments() {
  const std::vector<double> parts{0.0,  -0.0,  1e-9, -1e-3, 0.3, -0.7,
                                  1.25, -1.25, 3.0,  -8.5,  30,  -30};
  std::vector<std::complex<double>> values;
  for (const double re : parts) {
    for (const double im : parts) values.emplace_back(re, im);
  }
  return values;
}

TEST_P(Accuracy, ComplexFunctionsTakeTheRightBranch) {
  for (const DType dtype : {complex64, complex128}) {
    const Tensor z = asarray(complex_arguments(), dtype);
    const auto points = z.to_vector<std::complex<double>>();
    const auto check = [&](const char* name, const Tensor& result, Exact (*exact)(const Exact&)) {
      const auto found = result.to_vector<std::complex<double>>();
      for (std::size_t i = 0; i < found.size(); ++i) {
        const Exact wanted = exact(points[i]);
        if (!std::isfinite(std::abs(wanted))) continue;
        ASSERT_LE(std::abs(Exact(found[i]) - wanted),
                  std::abs(wanted) * (dtype == complex64 ? 2e-6 : 4e-15))
            << name << points[i] << " is " << found[i];
      }
    };
    check("sqrt", sqrt(z), [](const Exact& w) { return std::sqrt(w); });
    check("exp", exp(z), [](const Exact& w) { return std::exp(w); });
    check("log", log(z), [](const Exact& w) { return std::log(w); });
    check("sin", sin(z), [](const Exact& w) { return std::sin(w); });
    check("cos", cos(z), [](const Exact& w) { return std::cos(w); });
    check("tan", tan(z), [](const Exact& w) { return std::tan(w); });
    check("tanh", tanh(z), [](const Exact& w) { return std::tanh(w); });
    check("asin", asin(z), [](const Exact& w) { return std::asin(w); });
    check("acos", acos(z), [](const Exact& w) { return std::acos(w); });
    check("atan", atan(z), [](const Exact& w) { return std::atan(w); });
    check("asinh", asinh(z), [](const Exact& w) { return std::asinh(w); });
    check("acosh", acosh(z), [](const Exact& w) { return std::acosh(w); });
    check("atanh", atanh(z), [](const Exact& w) { return std::atanh(w); });
    check("pow", pow(z, 0.25), [](const Exact& w) { return std::pow(w, 0.25L); });
    check("divide", conj(z) / (z + 2), [](const Exact& w) { return std::conj(w) / (w + 2.0L); });
  }
}

TEST_P(Accuracy, ComplexSpecialValuesAreTheStandards) {
  using Z = std::complex<double>;
  const Tensor z = asarray({Z(kInf, kInf), Z(kNan, 0), Z(30, kInf)});
  for (const auto function : {exp, sinh}) {
    EXPECT_HOLDS(function(z), {Z(kInf, kNan), Z(kNan, 0), Z(kNan, kNan)});
  }
  EXPECT_HOLDS(real(cosh(z)), {kInf, kNan, kNan});
  EXPECT_HOLDS(tanh(z), {Z(1, 0), Z(kNan, 0), Z(kNan, kNan)});
  EXPECT_HOLDS(sign(asarray({Z(-0.0, -0.0)})), {Z(0, 0)});
}

TEST_P(Accuracy, ComplexArithmeticDoesNotOverflowOnTheWay) {
  const Tensor z = asarray({std::complex(0x3p100, 0x4p100)});
  EXPECT_HOLDS(abs(z), {0x5p100});
  EXPECT_HOLDS(z / z, {1});
  EXPECT_TRUE(near(real(atanh(asarray({std::complex(1.0, 0x1p-99)}))), {50 * std::numbers::ln2}));
}

TEST_P(Accuracy, Activations) {
  const std::vector<double> points{-100, -7, -2, -0.5, 0, 0.5, 2, 7, 100};
  const Tensor x = asarray(points, float32);
  const auto matches = [&](const Tensor& result, double (*formula)(double)) {
    std::vector<double> expected;
    std::ranges::transform(points, std::back_inserter(expected), formula);
    return near(result, expected);
  };
  EXPECT_TRUE(matches(relu(x), [](double t) { return std::max(t, 0.0); }));
  EXPECT_TRUE(matches(relu6(x), [](double t) { return std::clamp(t, 0.0, 6.0); }));
  EXPECT_TRUE(matches(leaky_relu(x), [](double t) { return std::max(t, t / 100); }));
  EXPECT_TRUE(matches(prelu(x, full({1}, 0.5)), [](double t) { return std::max(t, t / 2); }));
  EXPECT_TRUE(matches(elu(x, 2), [](double t) { return t < 0 ? 2 * std::expm1(t) : t; }));
  EXPECT_TRUE(matches(
      selu(x), [](double t) { return 1.050700987 * (t < 0 ? 1.673263242 * std::expm1(t) : t); }));
  EXPECT_TRUE(matches(gelu(x), [](double t) { return t * std::erfc(-t / std::sqrt(2)) / 2; }));
  EXPECT_TRUE(matches(gelu(x, Gelu::tanh), [](double t) {
    return t * (1 + std::tanh(0.7978845608 * (t + 0.044715 * t * t * t))) / 2;
  }));
  EXPECT_TRUE(matches(sigmoid(x), [](double t) { return 1 / (1 + std::exp(-t)); }));
  EXPECT_TRUE(matches(silu(x), [](double t) { return t / (1 + std::exp(-t)); }));
  EXPECT_TRUE(matches(softplus(x), [](double t) { return std::log1p(std::exp(t)); }));
  EXPECT_TRUE(matches(mish(x), [](double t) { return t * std::tanh(std::log1p(std::exp(t))); }));
  EXPECT_TRUE(matches(hard_swish(x), [](double t) { return t * std::clamp(t + 3, 0.0, 6.0) / 6; }));
  EXPECT_HOLDS(gelu(asarray({-kInf, kInf, kNan})), {-0.0, kInf, kNan});
}

TEST_P(Accuracy, SoftmaxDoesNotOverflow) {
  const Tensor x = asarray({{1000, 1000, -kInf}, {0, std::log(3), -1000}});
  EXPECT_TRUE(near(softmax(x), {0.5, 0.5, 0, 0.25, 0.75, 0}));
  EXPECT_TRUE(near(log_softmax(x, 0), {0, 0, -kInf, -1000, std::log(3) - 1000, 0}));
  EXPECT_EQ(softmax(astype(x, float16)).dtype(), float16);
}

}  // namespace
}  // namespace plait::test

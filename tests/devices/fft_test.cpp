// tests/python/test_fft.py compares every function with NumPy's.
#include <complex>
#include <numbers>

#include "support/device_test.h"
#include "support/differences.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Fourier, DeviceTest);
PLAIT_SUITE_ON(FourierDerivatives, DeviceTest, "cpu", "cuda");

TEST_P(Fourier, AgreesWithThePlainSum) {
  using Complex = std::complex<double>;
  for (const std::int64_t n : {1, 7, 67, 360, 1024}) {
    const Tensor x = sample({n}) - sample({n}) * 1i;
    const auto values = x.to_vector<Complex>();
    const auto found = fft::fft(x).to_vector<Complex>();
    double worst = 0;
    for (std::int64_t k = 0; k < n; ++k) {
      Complex term = 0;
      for (std::int64_t j = 0; j < n; ++j) {
        const double turns = static_cast<double>(j * k % n) / static_cast<double>(n);
        term += values[j] * std::polar(1.0, -2 * std::numbers::pi * turns);
      }
      worst = std::max(std::abs(found[k] - term), worst);
    }
    EXPECT_LT(worst, 1e-6 * static_cast<double>(n)) << n;
  }
}

TEST_P(Fourier, ReadsViewsAndLeavesThemAlone) {
  const Tensor x = asarray({9.0, 1.0, 2.0, 3.0, 4.0});
  const Tensor terms = fft::rfft(x[Slice(1, 5)]);
  EXPECT_TRUE(near(fft::irfft(terms), {1, 2, 3, 4}));
  EXPECT_TRUE(near(real(terms), {10, -2, -2}));
  EXPECT_TRUE(near(imag(terms), {0, 2, 0}));
}

TEST_P(Fourier, RefusesWhatHasNoTransform) {
  EXPECT_FAILS(ShapeError, "fft: cannot transform 0 points", fft::fft(ones({0})));
  EXPECT_FAILS(ShapeError, "irfft: cannot transform 0 points", fft::irfft(ones({1})));
  EXPECT_FAILS(ShapeError, "ifft: cannot transform -1 points", fft::ifft(ones({4}), -1));
  EXPECT_FAILS(AxisError, "fft", fft::fft(ones({})));
  EXPECT_FAILS(ShapeError, "do not pair", fft::fftn(ones({2, 2}), {2}, {0, 1}));
  EXPECT_FAILS(DTypeError, "rfft", fft::rfft(ones({4}, complex64)));
  EXPECT_FAILS(DTypeError, "fftfreq", fft::fftfreq(4, 1, int32));
}

TEST_P(FourierDerivatives, AgreeWithDifferences) {
  const Tensor x = sample({3, 4}, float64) - 1;
  const Tensor z = x + flip(x) * 1i;
  for (const std::int64_t n : {3, 6}) {
    const auto check = [&](decltype(&fft::fftn) function, const Tensor& input) {
      const Formula formula = [&](const Tensors& xs) {
        return function(xs[0], {n, n}, {}, fft::Norm::ortho);
      };
      return agrees_with_differences(formula, {input});
    };
    EXPECT_TRUE(check(fft::fftn, z)) << n;
    EXPECT_TRUE(check(fft::ifftn, x)) << n;
    EXPECT_TRUE(check(fft::rfftn, x)) << n;
    EXPECT_TRUE(check(fft::irfftn, z)) << n;
  }
}

}  // namespace
}  // namespace plait::test

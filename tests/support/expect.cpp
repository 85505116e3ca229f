#include "support/expect.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace plait::test {
namespace {

bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}
bool identical(std::int64_t a, std::int64_t b) { return a == b; }
bool identical(std::complex<double> a, std::complex<double> b) {
  return identical(a.real(), b.real()) && identical(a.imag(), b.imag());
}

template <class T>
testing::AssertionResult same_as(const Tensor& x, const Tensor& expected) {
  const std::vector<T> found = x.to("cpu").to_vector<T>();
  const std::vector<T> wanted = expected.to("cpu").to_vector<T>();
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (identical(found[i], wanted[i])) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << found[i] << ", not " << wanted[i] << ", in\n"
           << x;
  }
  return testing::AssertionSuccess();
}

}  // namespace

testing::AssertionResult same(const Tensor& x, const Tensor& expected) {
  if (x.shape() != expected.shape() || x.dtype() != expected.dtype()) {
    return testing::AssertionFailure() << "it is " << x.dtype() << ' ' << x.shape() << ", not "
                                       << expected.dtype() << ' ' << expected.shape();
  }
  if (is_complex(x.dtype())) return same_as<std::complex<double>>(x, expected);
  if (is_real_floating(x.dtype())) return same_as<double>(x, expected);
  return same_as<std::int64_t>(x, expected);
}

testing::AssertionResult holds(const Tensor& x, const NestedList& expected) {
  return same(x, asarray(expected, {x.dtype(), "cpu"}));
}

testing::AssertionResult near(const Tensor& x, const std::vector<double>& expected,
                              double tolerance) {
  const std::vector<double> found = x.to("cpu").to_vector<double>();
  if (found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " elements, not " << expected.size();
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double bound = tolerance * std::max(1.0, std::abs(expected[i]));
    const bool is_close = std::isfinite(bound) && std::abs(found[i] - expected[i]) <= bound;
    if (is_close || identical(found[i], expected[i])) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << found[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace plait::test

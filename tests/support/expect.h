// Comparisons for EXPECT_TRUE that say where a tensor differs.
#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>

namespace plait::test {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Whether `x` has the shape and the values of the lists, cast to its dtype. NaN equals NaN, and
/// the sign of a zero counts.
testing::AssertionResult holds(const Tensor& x, const NestedList& expected);

/// The same for a tensor, whose dtype must match too.
testing::AssertionResult same(const Tensor& x, const Tensor& expected);

/// Whether each element, in row-major order, is within `tolerance` times the larger of 1 and the
/// size of the one expected.
testing::AssertionResult near(const Tensor& x, const std::vector<double>& expected,
                              double tolerance = 1e-6);

/// Whether `action` throws an `E` with `part` in its message.
template <class E>
testing::AssertionResult throws(const std::function<void()>& action, std::string_view part) {
  try {
    action();
  } catch (const E& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace plait::test

#define EXPECT_HOLDS(...) EXPECT_TRUE(plait::test::holds(__VA_ARGS__))
#define EXPECT_FAILS(Kind, part, ...) \
  EXPECT_TRUE(plait::test::throws<Kind>([&] { static_cast<void>(__VA_ARGS__); }, part))

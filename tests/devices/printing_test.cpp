// The expected text is what NumPy prints.
#include <complex>

#include "support/device_test.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Printing, DeviceTest);

TEST_P(Printing, AlignsNumbers) {
  EXPECT_EQ(to_string(asarray({{1, -20}, {300, 4}})), "[[  1 -20]\n [300   4]]");
  EXPECT_EQ(to_string(asarray({0.1, 2.0, -3.25})), "[ 0.1   2.   -3.25]");
  EXPECT_EQ(to_string(asarray({1e-5, 1.5})), "[1.0e-05 1.5e+00]");
  EXPECT_EQ(to_string(asarray({kNan, -kInf, 1.0})), "[ nan -inf   1.]");
  EXPECT_EQ(to_string(asarray({true, false})), "[ True False]");
  EXPECT_EQ(to_string(asarray({1.0 + 2i, -0.5 - 0.25i})), "[ 1. +2.j   -0.5-0.25j]");
  EXPECT_EQ(to_string(counting({2, 1, 2})), "[[[0 1]]\n\n [[2 3]]]");
}

TEST_P(Printing, ScalarsAndEmpties) {
  EXPECT_EQ(to_string(full({}, 0.1)), "0.1");
  EXPECT_EQ(to_string(full({}, 2.0)), "2.0");
  EXPECT_EQ(to_string(full({}, UINT64_MAX, uint64)), "18446744073709551615");
  EXPECT_EQ(to_string(zeros({2, 0})), "[]");
}

TEST_P(Printing, WrapsLongRows) {
  EXPECT_EQ(to_string(arange(30)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
            " 24 25 26 27 28 29]");
}

TEST_P(Printing, AbridgesWithoutMovingEverything) {
  const Tensor x = counting({2, 100'000});
  const Stats cost = cost_of([&] {
    EXPECT_EQ(to_string(x),
              "[[     0      1      2 ...  99997  99998  99999]\n"
              " [100000 100001 100002 ... 199997 199998 199999]]");
  });
  EXPECT_EQ(cost.bytes_written, 12 * 8);
  EXPECT_LE(cost.host_transfers, 1);
}

}  // namespace
}  // namespace plait::test

// Every rank runs every test. Each can work out what the others hold, and so the serial answer.
#pragma once

#include <plait/distributed.h>

#include "support/device_test.h"

namespace plait::test {

using distributed::DistributedError;
using distributed::Group;
using distributed::Reduce;

class RankTest : public DeviceTest {
 protected:
  /// `of(rank)` for each rank.
  template <class Of>
  Tensors each_rank(const Of& of) const {
    Tensors all;
    for (int other = 0; other < size; ++other) all.push_back(of(other));
    return all;
  }

  Group group = distributed::init();
  int rank = group.rank();
  int size = group.size();
};

/// For what takes a second rank to show.
class SeveralRanksTest : public RankTest {
 protected:
  void SetUp() override {
    if (size == 1) GTEST_SKIP() << "it needs a second rank";
    RankTest::SetUp();
  }
};

/// Normal float64 values that follow from the seed alone.
inline Tensor drawn(int seed, const Shape& shape) {
  return random::Generator(seed).normal(shape, {float64, "cpu"}).to(default_device());
}

inline testing::AssertionResult close(const Tensor& x, const Tensor& expected,
                                      double tolerance = 1e-12) {
  if (!x.has_value()) return testing::AssertionFailure() << "it has no value";
  if (x.shape() != expected.shape()) return testing::AssertionFailure() << "shape " << x.shape();
  return near(x, expected.to_vector<double>(), tolerance);
}

}  // namespace plait::test

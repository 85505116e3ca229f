#include <plait/future.h>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Futures, DeviceTest);

TEST_P(Futures, GiveTheValuesAtTheCallOnTheCpu) {
  Tensor x = counting({3}, float32);
  std::vector<std::future<Tensor>> reads;
  for (int step = 0; step < 20; ++step) {
    reads.push_back(read_async(x));
    x.at(1) += 1;
  }
  for (int step = 0; step < 20; ++step) {
    const Tensor values = reads[step].get();
    EXPECT_EQ(values.device(), Device("cpu"));
    EXPECT_HOLDS(values, {0, 1 + step, 2});
  }
}

TEST_P(Futures, WorkWithoutBeingAsked) {
  const Tensor x = counting({100}, int32);
  std::future<Tensor> read = read_async(astype(sum(x * x), int32));
  read.wait();
  const Stats cost = cost_of([&] { EXPECT_EQ(read.get().item<int>(), 328'350); });
  EXPECT_EQ(cost.kernels_launched, 0);
  EXPECT_EQ(cost.host_transfers, 0);
}

TEST_P(Futures, ThrowWhatAReadWould) {
  EXPECT_FAILS(IndexError, "index 3 is out of range",
               read_async(counting({3})[counting({4})]).get());
}

TEST_P(Futures, CarryNoGradient) {
  Tensor x = sample({2});
  x.set_requires_grad(true);
  EXPECT_FALSE(read_async(x * 2).get().requires_grad());
}

}  // namespace
}  // namespace plait::test

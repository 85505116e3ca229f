#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Concurrency, DeviceTest);

TEST_P(Concurrency, ThreadsShareAPendingTensor) {
  const Tensor base = counting({200'000});
  for (int round = 0; round < 10; ++round) {
    const Tensor shared = base * 2 + round;
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int id = 0; id < 4; ++id) {
      threads.emplace_back([&, id] {
        Tensor own = shared;
        own.at(0) = id;
        EXPECT_EQ(sum(own - shared).item<int>(), id - round);
        EXPECT_EQ(shared.to_vector<int>()[id], 2 * id + round);
      });
    }
  }
}

TEST_P(Concurrency, ResultsDoNotDependOnTheThreadCount) {
  const int before = num_threads();
  const Tensor x = counting({600, 700}) % 5;
  const auto compute = [&](int threads) {
    set_num_threads(threads);
    return concat({sum(x * x, 0), max(matmul(x, x.T()), 1), argmax(x, {}, keepdims)[0]}).to("cpu");
  };
  const Tensor alone = compute(1);
  for (const int threads : {2, 3, 7, 16}) EXPECT_TRUE(same(compute(threads), alone));
  set_num_threads(before);
}

TEST_P(Concurrency, AfterForkTheCpuWorksAndAGpuSaysWhyNot) {
  const Tensor here = counting({10});
  const Tensor on_cpu = arange(1'000'000, "cpu");
  const auto cpu_works = [&] { return sum(on_cpu).item() == 499'999'500'000; };
  ASSERT_TRUE(cpu_works());

  const pid_t child = ::fork();
  if (child == 0) {
    const bool refuses = on_host() || throws<DeviceError>([&] { sum(here).item(); }, "after fork");
    ::_exit(cpu_works() && refuses ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(sum(here).item(), 45);
}

}  // namespace
}  // namespace plait::test

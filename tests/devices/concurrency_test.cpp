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
    threads.reserve(8);
    for (int id = 0; id < 8; ++id) {
      threads.emplace_back([&, id] {
        Tensor own = shared;
        own.at(0) = id;
        EXPECT_EQ(sum(own - shared).item<int>(), id - round);
        EXPECT_EQ(shared.to_vector<int>()[id], 2 * id + round);
      });
    }
  }
}

TEST_P(Concurrency, EightThreadsDoEveryKindOfWorkOnSharedTensors) {
  const Tensor x = counting({40, 50}, float32) % 7;
  const Tensor leaf = Tensor(x).set_requires_grad();
  const std::vector<std::function<Tensor()>> jobs{
      [&] { return sum(x * x, 0); },
      [&] { return einsum("ij,kj->ik", x, x); },
      [&] { return cumulative_sum(sort(x), 1); },
      [&] { return x[x > 3]; },
      [&] { return x.T()[asarray({3, 1})].to("cpu"); },
      [&] { return read_async(x + 1).get(); },
      [&] { return grad([&](const Tensor& y) { return sum(y * x); })(x); },
      [&] {
        sum(leaf * 2).backward();
        return Tensor(x);
      }};
  std::vector<Tensors> results(jobs.size());
  {
    std::vector<std::jthread> threads;
    threads.reserve(jobs.size());
    for (std::size_t id = 0; id < jobs.size(); ++id) {
      threads.emplace_back([&, id] {
        const DeviceScope scope(x.device());
        for (std::size_t turn = 0; turn < 3 * jobs.size(); ++turn) {
          results[id].push_back(jobs[(id + turn) % jobs.size()]().to("cpu"));
        }
      });
    }
  }
  EXPECT_TRUE(same(leaf.grad(), full({40, 50}, 2.0 * 3 * 8)));
  for (std::size_t id = 0; id < jobs.size(); ++id) {
    for (std::size_t turn = 0; turn < results[id].size(); ++turn) {
      EXPECT_TRUE(same(results[id][turn], jobs[(id + turn) % jobs.size()]()));
    }
  }
}

[[noreturn]] void exit_with_work_pending() {
  static const Tensor queued = matmul(sample({400, 400}), sample({400, 400}));
  static const Tensor pending = exp(queued) + 1;
  Tensor x = queued;
  for (int i = 0; i < 100; ++i) eval(x += 1);
  std::exit(7);
}

TEST_P(Concurrency, AProcessMayExitWithWorkPending) {
  // The child starts afresh, since a GPU does not survive fork.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_work_pending(), testing::ExitedWithCode(7), "");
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

// Fails each allocation, compile, recording, launch and transfer of some work in turn.
#include <new>

#include "failing_new.h"
#include "graph/direct_evaluator.h"
#include "kernel/fault_points.h"
#include "runtime/registry.h"
#include "support/device_test.h"

namespace plait::test {
namespace {

using kernel::FaultPoint;

PLAIT_DEVICE_SUITE(Faults, DeviceTest);
PLAIT_SUITE_ON(HeapFaults, DeviceTest, "cpu");

/// It may write to `x` once.
struct Work {
  const char* name;
  Tensor (*run)(Tensor& x);
};

std::vector<Work> all_work() {
  return {
      {"formula", [](Tensor& x) { return softmax(x * 0.01, 0) + mean(x.T(), 0, keepdims).T(); }},
      {"long chain",
       [](Tensor& x) {
         Tensor y = x;
         for (int i = 0; i < 200; ++i) y = y + 1;
         return y;
       }},
      {"update", [](Tensor& x) { return x += 1; }},
      {"small write",
       [](Tensor& x) {
         x.at(1) = x[0] * 2;
         return x;
       }},
      {"overlapping write",
       [](Tensor& x) {
         x.at(Slice(1, {})) = x[Slice({}, -1)];
         return x;
       }},
      {"scatter",
       [](Tensor& x) {
         x.at(asarray({2, 0, 2})) = x[asarray({1, 1, 3})];
         return x;
       }},
      {"split reduction", [](Tensor& x) { return sum(broadcast_to(x, {300, 6, 50}) * 2); }},
      {"joining", [](Tensor& x) { return concat({x, flip(x)}); }},
      {"stencil",
       [](Tensor& x) {
         const Tensor grid = tile(x, {4, 1}) + 1;
         return roll(grid, {1}, 0) - roll(grid, {1}, 1);
       }},
      {"stacked formulas",
       [](Tensor& x) {
         Tensor shared = sqrt(x);
         std::vector<Tensor> parts{shared + 1, x, shared * x, exp(x[Slice(0, 2)] / 100)};
         shared = {};
         return concat(std::move(parts));
       }},
      {"scatter-add", [](Tensor& x) { return index_add(x, arange(50) % 7, x, 1); }},
      {"sets", [](Tensor& x) { return cumulative_sum(unique_values(x[x > 9] % 7)); }},
      {"einsum", [](Tensor& x) { return einsum("ij,kj,kl->il", x, x, x); }},
      {"gradient", [](Tensor& x) { return grad([](const Tensor& y) { return max(y * y); })(x); }},
      {"backward",
       [](Tensor& x) {
         const Tensor leaf = Tensor(x).set_requires_grad();
         sum(matmul(leaf, leaf.T())).backward();
         return leaf.grad();
       }},
      {"system", [](Tensor& x) { return linalg::inv(x[{Slice(0, 2), Slice(0, 2)}]); }},
      {"transform", [](Tensor& x) { return fft::rfft(x[{Slice(), Slice(0, 4)}]); }},
  };
}

/// Fails one step, after letting some pass.
struct Injector {
  static void fail_after(int steps) {
    left = steps;
    has_failed = false;
  }

  static bool is_due() {
    has_failed |= left == 0;
    return left-- == 0;
  }

  static void on_device(FaultPoint reached) {
    if (reached != point || !is_due()) return;
    if (point == FaultPoint::allocation) throw OutOfMemoryError("injected");
    throw DeviceError("injected");
  }

  static void on_heap() {
    if (is_due()) throw std::bad_alloc();
  }

  static inline FaultPoint point;
  static inline int left = -1;
  static inline bool has_failed = false;
};

/// On the CPU. There is no result if the work threw.
struct Outcome {
  Tensor result;
  Tensor written;
};

/// Runs the work beside a view and a pending reader of its operand, and then checks those.
template <class Expected>
Outcome attempt(const Work& work, int steps, const Tensor& initial) {
  Tensor x = copy(initial).to(default_device());
  eval(x);
  const Tensor view = x[1];
  const Tensor pending = x[Slice(0, 3)] + 1;
  Outcome outcome;
  Injector::fail_after(steps);
  try {
    outcome.result = work.run(x).to("cpu");
    eval(outcome.result);
  } catch (const Expected&) {
    outcome.result = {};
  }
  Injector::left = -1;
  EXPECT_TRUE(outcome.result.has_value() || Injector::has_failed);
  EXPECT_TRUE(same(view, initial[1]));
  EXPECT_TRUE(same(pending, initial[Slice(0, 3)] + 1));
  outcome.written = x.to("cpu");
  return outcome;
}

/// Returns how many steps were failed. A step that `is_remembered` does not come again once it has
/// passed, so each attempt lets only the last one's failure pass.
template <class Expected>
int fail_each_step(const Work& work, bool is_remembered = false) {
  SCOPED_TRACE(work.name);
  const Tensor initial = counting({6, 50}, float32).to("cpu");
  const std::int64_t in_use = stats().bytes_in_use;
  std::vector<Outcome> outcomes;
  do {
    const int steps = static_cast<int>(outcomes.size());
    outcomes.push_back(
        attempt<Expected>(work, is_remembered ? std::min(steps, 1) : steps, initial));
  } while (Injector::has_failed);

  for (const auto& [result, written] : outcomes) {
    EXPECT_TRUE(!result.has_value() || same(result, outcomes.back().result));
    EXPECT_TRUE(same(written, initial) || same(written, outcomes.back().written));
  }
  const int failed = static_cast<int>(outcomes.size()) - 1;
  outcomes.clear();
  EXPECT_EQ(stats().bytes_in_use, in_use);
  return failed;
}

TEST_P(Faults, EachGivesATypedErrorLeaksNothingAndSparesOtherTensors) {
  kernel::fault_injector = Injector::on_device;
  int compiles = 0;
  for (const Work& work : all_work()) {
    Injector::point = FaultPoint::compile;
    compiles += fail_each_step<DeviceError>(work, true);
    Injector::point = FaultPoint::allocation;
    EXPECT_GT(fail_each_step<OutOfMemoryError>(work), 0) << work.name;
    Injector::point = FaultPoint::launch;
    EXPECT_GT(fail_each_step<DeviceError>(work), 0) << work.name;
    Injector::point = FaultPoint::transfer;
    EXPECT_TRUE(fail_each_step<DeviceError>(work) > 0 || on_host()) << work.name;
  }
  kernel::fault_injector = nullptr;
  // Small work that is done directly compiles nothing.
  EXPECT_GT(compiles, on_host() && graph::direct_enabled() ? 0 : 10);
}

TEST_P(Faults, APlanThatFailsMidwayLeavesItsValuesToBeAskedForAgain) {
  const FusionScope fusion(true);
  // Its kernels overwrite buffers that die, compute pieces into place and split their loops. A new
  // scalar each time keeps it from being replayed.
  int bound = 2000;
  const auto work = [&] {
    Tensor x = minimum(counting({30, 40}, float32), ++bound);
    for (int i = 0; i < 2; ++i) {
      x = floor(std::move(x) / 3);
      x = roll(x, {1}, 0) + roll(x, {1}, 1) - max(x);
    }
    return concat({abs(x) + x, sqrt(abs(x[Slice(0, 9)]))});
  };
  const Tensor expected = work().to("cpu");
  kernel::fault_injector = Injector::on_device;
  for (const FaultPoint point : {FaultPoint::allocation, FaultPoint::launch}) {
    Injector::point = point;
    int passing = 0;
    do {
      const Tensor result = work();
      Injector::fail_after(passing++);
      try {
        eval(result);
        EXPECT_FALSE(Injector::has_failed);
      } catch (const Error&) {
        EXPECT_TRUE(Injector::has_failed);
      }
      Injector::left = -1;
      EXPECT_TRUE(same(result, expected)) << "after " << passing;
    } while (Injector::has_failed);
    EXPECT_GT(passing, 3);
  }
  kernel::fault_injector = nullptr;
}

TEST_P(Faults, AFailureWhileALoopIsRecordedOrReplayedLosesNothing) {
  const FusionScope fusion(true);
  const Tensor w = counting({20, 20}, float32) % 3;
  eval(w);
  int scalar = 0;
  // Its input dies, and step by step would be overwritten.
  const auto work = [&] {
    Tensor x = counting({8, 20}, float32);
    for (int i = 0; i < 3; ++i) x = matmul((std::move(x) + scalar) % 5, w);
    return x;
  };
  kernel::fault_injector = Injector::on_device;
  reset_stats();
  for (const FaultPoint point :
       {FaultPoint::allocation, FaultPoint::recording, FaultPoint::launch}) {
    Injector::point = point;
    // With a new scalar it is launched, then run in an arena, then recorded, and then replayed.
    for (int failing_turn = 1; failing_turn < 7; ++failing_turn) {
      for (const int passing : {0, 1, 3}) {
        ++scalar;
        const std::vector<float> expected = work().to_vector<float>();
        for (int turn = 1; turn < 8; ++turn) {
          const Tensor result = work();
          Injector::fail_after(turn == failing_turn ? passing : -1);
          try {
            eval(result);
          } catch (const Error&) {
            EXPECT_TRUE(Injector::has_failed && point != FaultPoint::recording);
          }
          Injector::left = -1;
          ASSERT_EQ(result.to_vector<float>(), expected);
        }
      }
    }
  }
  kernel::fault_injector = nullptr;
  EXPECT_EQ(stats().plans_replayed > 0, runtime::context_of(default_device()).properties().replays);
}

TEST_P(Faults, AStepWithNoRoomIsWholeOrAbsent) {
  kernel::fault_injector = Injector::on_device;
  Injector::point = FaultPoint::allocation;
  int passing = 0;
  do {
    const std::vector parameters{nn::Parameter(zeros({3})), nn::Parameter(zeros({4}))};
    const Tensor snapshot = detach(*parameters[1]);
    nn::Adam optimizer(parameters, {.lr = 1, .eps = 0});
    (sum(*parameters[0]) + sum(*parameters[1])).backward();
    bool has_thrown = false;
    Injector::fail_after(passing++);
    try {
      optimizer.step();
    } catch (const OutOfMemoryError&) {
      has_thrown = true;
    }
    Injector::left = -1;
    EXPECT_EQ(optimizer.steps(), has_thrown ? 0 : 1);
    for (const nn::Parameter& parameter : parameters)
      EXPECT_NEAR(mean(*parameter).item(), has_thrown ? 0 : -1, 1e-4);
    EXPECT_EQ(sum(snapshot).item(), 0);
  } while (Injector::has_failed);
  kernel::fault_injector = nullptr;
  EXPECT_GT(passing, 4);
}

TEST_P(HeapFaults, DoTheSame) {
  for (const Work& work : all_work()) {
    before_new = Injector::on_heap;
    EXPECT_GT(fail_each_step<std::bad_alloc>(work), 0) << work.name;
    before_new = nullptr;
  }
}

}  // namespace
}  // namespace plait::test

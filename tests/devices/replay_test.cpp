// Loops, whose plans are cached, refitted to other extents, and on a GPU replayed.
#include <array>
#include <random>

#include "runtime/registry.h"
#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Replay, FusedTest);

bool replays() { return runtime::context_of(default_device()).properties().replays; }

constexpr std::int64_t kWidth = 12;
constexpr std::int64_t kMostRows = 100;

/// What may change between the turns of a loop.
struct Conditions {
  int scalar = 1;
  std::int64_t offset = 0;
  std::int64_t rows = 48;
  int held = -1;            // The step whose result the caller keeps.
  bool is_aliased = false;  // Whether the two inputs are one.
};

/// A random loop body over small whole numbers, so that every device's sums are exact.
class Loop {
 public:
  static constexpr int kSteps = 8;

  Loop(unsigned seed, Device device)
      : seed_(seed),
        data_(whole_numbers({kMostRows + 8, kWidth}, device)),
        weights_(whole_numbers({kWidth, kWidth}, device)),
        state_(whole_numbers({1, kWidth}, device)) {}

  /// Gives the state, and the held value if there is one.
  std::vector<Tensor> turn(const Conditions& now) {
    const Tensor input = data_[Slice(now.offset, now.offset + now.rows)];
    std::vector values{input + state_, now.is_aliased ? input : data_[Slice(0, now.rows)]};
    std::mt19937 random(seed_);
    std::vector<Tensor> results;
    for (int step = 0; step < kSteps; ++step) {
      const Tensor& other = values[random() % values.size()];
      values.push_back((apply(random(), values.back(), other) + now.scalar) % 7);
      if (step == now.held) results.push_back(values.back());
    }
    results.push_back(state_ = sum(values.back(), 0, keepdims) % 5);
    values.clear();
    eval(state_);
    return results;
  }

 private:
  static Tensor whole_numbers(const Shape& shape, Device device) {
    const Tensor count = arange(shape[0] * shape[1], "cpu");
    return reshape(astype(count * count % 11, float32), shape).to(device);
  }

  Tensor apply(std::uint64_t choice, const Tensor& x, const Tensor& other) const {
    const std::int64_t rows = x.shape(0);
    switch (choice % 10) {
      case 0: return matmul(x, weights_) + other;
      case 1: return cumulative_sum(x, 0) - other;
      case 2: return sort(x, 0) + astype(argsort(other), float32);
      case 3: return roll(x, {1}, 0) - roll(other, {-2}, 1);
      case 4: return x - max(other, 1, keepdims) + min(x);
      case 5: return matmul(matmul(x, other.T()) % 3, x);
      case 6: return concat({x[Slice(1, {})] * 2, other[Slice(0, 1)]});
      case 7: return matmul(weights_, x.T() * 2 + 1).T();
      case 8:
        return pad(x, {{1, 1}})[{Slice(0, rows), Slice(2, {})}] + sum(roll(other, {1}, 0) * x);
      default: return x * other;
    }
  }

  unsigned seed_;
  Tensor data_;
  Tensor weights_;
  Tensor state_;
};

TEST_P(Replay, LoopsMatchTheUnfusedCpuWhileTheirConditionsChange) {
  using Change = void (*)(Conditions&);
  constexpr std::array<Change, 8> kChanges{
      [](Conditions& now) { ++now.scalar; },   [](Conditions& now) { now.offset = 4; },
      [](Conditions& now) { ++now.rows; },     [](Conditions& now) { now.held = 3; },
      [](Conditions& now) { now.rows += 40; }, [](Conditions& now) { now.is_aliased = true; },
      [](Conditions& now) { now.rows -= 29; }, [](Conditions& now) { now = {}; }};
  constexpr int kSteadyTurns = 12;
  const unsigned count = on_host() ? 12 : 2;
  const unsigned first = GTEST_FLAG_GET(random_seed) * count;
  reset_stats();
  for (unsigned seed = first; seed < first + count; ++seed) {
    Loop loop(seed, default_device());
    Loop reference(seed, "cpu");
    Conditions now;
    for (int turn = 0; turn < kSteadyTurns * (std::ssize(kChanges) + 1); ++turn) {
      if (turn > 0 && turn % kSteadyTurns == 0) kChanges[turn / kSteadyTurns - 1](now);
      const std::vector<Tensor> found = loop.turn(now);
      const FusionScope unfused(false);
      const std::vector<Tensor> expected = reference.turn(now);
      for (std::size_t i = 0; i < found.size(); ++i)
        ASSERT_TRUE(same(found[i].to("cpu"), expected[i])) << "seed " << seed << ", turn " << turn;
    }
  }
  EXPECT_EQ(stats().plans_replayed > 0, replays());
}

TEST_P(Replay, ASteadyRecurrenceIsOnePlanThatAGpuReplays) {
  const Tensor inputs = sample({6, 16, 64});
  const Tensor w = sample({64, 64}) / 64;
  const Tensor start = sample({16, 64});
  eval(w);
  const auto run = [&] {
    Tensor h = start;
    for (int i = 0; i < 6; ++i) h = tanh(matmul(h, w) - inputs[i]);
    return h.to("cpu");
  };
  Tensor first;
  EXPECT_LE(cost_of([&] { eval(first = run()); }).plans_made, 1);
  for (int i = 0; i < 5; ++i) run();
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 10; ++i) EXPECT_EQ(run().to_vector<float>(), first.to_vector<float>());
  });
  EXPECT_EQ(cost.plans_made, 0);
  EXPECT_EQ(cost.plans_replayed, replays() ? 10 : 0);
  EXPECT_EQ(cost.kernels_launched, 60);
  EXPECT_EQ(cost.bytes_written, 60 * 16 * 64 * 4);
  EXPECT_EQ(cost.bytes_in_use, 0);
}

TEST_P(Replay, ValuesThatSharedAKernelMayGrowApart) {
  for (const auto& [first, second] : {std::pair(400, 400), {600, 300}, {500, 500}, {300, 600}}) {
    const Tensor a = arange(first);
    const Tensor b = arange(second);
    eval(a, b);
    const Tensor x = a + 1;
    const Tensor y = b + 1;
    eval(x, y);
    EXPECT_EQ(sum(x).item<int>(), first * (first + 1) / 2);
    EXPECT_EQ(sum(y).item<int>(), second * (second + 1) / 2);
  }
}

TEST_P(Replay, DecodingMakesNoPlansAsItsKeyCacheGrows) {
  const Tensor w = sample({64, 64}) / 64;
  eval(w);
  for (const bool is_preallocated : {true, false}) {
    Tensor keys = sample({4, is_preallocated ? 100 : 10, 16});
    Tensor x = sample({1, 64});
    const auto decode = [&](std::int64_t position) {
      const Tensor query = reshape(matmul(x, w), {4, 1, 16});
      const Tensor key =
          concat({-query[{ellipsis, Slice(8, {})}], query[{ellipsis, Slice(0, 8)}]}, -1);
      if (is_preallocated) {
        keys.at(Slice(), Slice(position, position + 1)) = key;
      } else {
        keys = concat({keys, key}, 1);
      }
      const Tensor seen = keys[{Slice(), Slice(0, position + 1)}];
      x = tanh(matmul(reshape(nn::attention(query, seen, seen), {1, 64}), w));
      eval(x);
    };
    for (int position = 10; position < 13; ++position) decode(position);
    const Stats cost = cost_of([&] {
      for (int position = 13; position < 99; ++position) decode(position);
    });
    EXPECT_EQ(cost.plans_made, 0) << is_preallocated;
  }
}

TEST_P(Replay, AKernelThatComesAgainGetsItsNewValuesScalarsAndPlace) {
  Tensor x = counting({2, 3000}, float32) % 3;
  const Tensor w = counting({3000, 8}, float32) % 2;
  Tensor y = zeros({4, 2, 8}, float32);
  eval(x, w, y);
  std::vector<Tensor> held;
  for (int turn = 0; turn < 48; ++turn) {
    const int scale = turn / 8 % 2 + 1;
    const int place = turn / 4 % 3;
    if (turn % 5 == 4) x.at(0, 0) += 1;
    // This moves the workspace of a product that is split.
    if (turn % 7 == 6) eval(held.emplace_back(sample({2, 8 << (turn / 7)}) + 1));
    y.at(place) = matmul(x, w) * scale;
    EXPECT_TRUE(same(y[place].to("cpu"), matmul(x.to("cpu"), w.to("cpu")) * scale)) << turn;
  }
}

TEST_P(Replay, AProductWaitsForItsReaderAndOneThatIsDroppedNeverRuns) {
  const Tensor a = counting({3, 30}, float32);
  Tensor kept;
  const Stats recording = cost_of([&] {
    matmul(a.T(), a);
    kept = matmul(a, a.T());
  });
  EXPECT_EQ(recording.kernels_launched, 0);
  EXPECT_EQ(cost_of([] { synchronize(); }).kernels_launched, 1);
  EXPECT_HOLDS(kept[0], {8555, 21605, 34655});
}

TEST_P(Replay, AWriteDoesNotReachAProductThatWaits) {
  Tensor a = counting({3, 3}, float32);
  const Tensor product = matmul(a, a);
  const Tensor sums = cumulative_sum(a, 1);
  const Tensor order = argsort(a, -1, Order::descending);
  a.at(0) = -a[0];
  EXPECT_HOLDS(product[0], {15, 18, 21});
  EXPECT_HOLDS(sums[0], {0, 1, 3});
  EXPECT_HOLDS(order[0], {2, 1, 0});
}

}  // namespace
}  // namespace plait::test

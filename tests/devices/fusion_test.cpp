// What is fused, stored and compiled, as `stats()` tells it.
#include <gmock/gmock.h>
#include <pthread.h>

#include <cmath>
#include <functional>

#include "runtime/registry.h"
#include "support/device_test.h"

namespace plait::test {
namespace {

using testing::HasSubstr;

PLAIT_DEVICE_SUITE(Fusion, FusedTest);

/// Whether the formula is one kernel that stores its result and nothing else.
testing::AssertionResult is_one_kernel(const std::function<Tensor()>& formula) {
  Tensor result;
  const Stats cost = cost_of([&] { eval(result = formula()); });
  if (cost.kernels_launched == 1 &&
      cost.bytes_written == result.size() * itemsize(result.dtype())) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << explain(formula);
}

Tensor normal_cdf(const Tensor& d) {
  const Tensor k = 1 / (1 + 0.2316419 * abs(d));
  const Tensor series =
      k *
      (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
  const Tensor tail = 0.39894228 * exp(-0.5 * d * d) * series;
  return where(d > 0, 1 - tail, tail);
}

Tensor call_price(const Tensor& spot, const Tensor& strike, const Tensor& years) {
  const Tensor spread = 0.2 * sqrt(years);
  const Tensor d = (log(spot / strike) + (0.05 + 0.02) * years) / spread;
  return spot * normal_cdf(d) - strike * exp(-0.05 * years) * normal_cdf(d - spread);
}

Tensor neighbours_mean(const Tensor& u) {
  const Slice inner(1, -1);
  return 0.25 * (u[{Slice(0, -2), inner}] + u[{Slice(2, {}), inner}] + u[{inner, Slice(0, -2)}] +
                 u[{inner, Slice(2, {})}]);
}

TEST_P(Fusion, FormulasAreOneKernel) {
  const Tensor a = sample({100, 100});
  const Tensor b = sample({100, 100});
  const Tensor row = sample({100});
  EXPECT_TRUE(is_one_kernel([&] { return gelu(a); }));
  EXPECT_TRUE(is_one_kernel([&] { return gelu(a, Gelu::tanh); }));
  EXPECT_TRUE(is_one_kernel([&] { return call_price(a, b, a * b); }));
  EXPECT_TRUE(is_one_kernel([&] { return neighbours_mean(a); }));
  EXPECT_TRUE(is_one_kernel([&] { return a + a.T(); }));
  EXPECT_TRUE(is_one_kernel([&] { return (a * b)[{Slice({}, {}, 2), 3}] + 1; }));
  EXPECT_TRUE(is_one_kernel([&] { return mean(square(a - b), 0); }));
  EXPECT_TRUE(is_one_kernel([&] { return random::Generator(1).normal({100}) * row; }));
  EXPECT_TRUE(is_one_kernel([&] {
    const Tensor e = exp(a - max(a, -1, keepdims));
    return e / sum(e, -1, keepdims);
  }));
  EXPECT_TRUE(is_one_kernel([&] {
    const Tensor d = a - mean(a, -1, keepdims);
    return d / sqrt(mean(d * d, -1, keepdims) + 1e-5) * row + row;
  }));
  EXPECT_NEAR(call_price(full({}, 100.0), full({}, 100.0), ones({})).item(), 10.4506, 1e-3);
}

TEST_P(Fusion, TemporariesAreNotStored) {
  const Tensor x = sample({1000});
  EXPECT_EQ(cost_of([&] { sum(exp(x - 1)).item<float>(); }).bytes_written, 4);
}

TEST_P(Fusion, AnAdamStepIsOneKernelInPlace) {
  Tensor p = sample({1000});
  Tensor m = sample({1000});
  Tensor v = sample({1000});
  const Tensor g = sample({1000});
  const Stats cost = cost_of([&] {
    m = 0.9 * m + 0.1 * g;
    v = 0.999 * v + 0.001 * g * g;
    p -= 0.01 * (m / 0.1) / (sqrt(v / 0.001) + 1e-8);
    eval(p, m, v);
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.bytes_written, 3 * 4000);
  EXPECT_EQ(cost.peak_bytes, 0);
}

TEST_P(Fusion, PairwiseDifferencesAreNeverStored) {
  const Tensor x = sample({500, 32});
  const Tensor c = sample({64, 32});
  const Tensor d = x[{Slice(), newaxis}] - c[newaxis];
  const Stats cost = cost_of([&] { eval(min(sum(d * d, -1), -1)); });
  EXPECT_LE(cost.bytes_written, (500 * 64 + 500) * 4);
  EXPECT_LT(cost.peak_bytes, d.size());
}

TEST_P(Fusion, AShortSumNestsInsideALongOne) {
  const Tensor p = counting({200, 3}, float32);
  const Tensor m = sample({200});
  const auto potential = [&] {
    const Tensor d = p[{Slice(), newaxis}] - p[newaxis];
    return sum(m / sqrt(sum(d * d, -1) + 0.5), 1);
  };
  EXPECT_TRUE(is_one_kernel(potential));
  const auto masses = m.to_vector<double>();
  std::vector<double> expected(200);
  for (int i = 0; i < 200; ++i) {
    for (int j = 0; j < 200; ++j)
      expected[i] += masses[j] / std::sqrt(27.0 * (i - j) * (i - j) + 0.5);
  }
  EXPECT_TRUE(near(potential(), expected, 1e-5));
  // The furthest point from each, by the largest difference of a coordinate.
  EXPECT_HOLDS(max(max(abs(p[{Slice(), newaxis}] - p[newaxis]), -1), 1)[Slice(0, 2)], {597, 594});
}

TEST_P(Fusion, RollsAndPadsAreReadWhereTheyLie) {
  const Tensor u = counting({40, 50}, float32);
  const auto bytes_of = [](const std::function<Tensor()>& formula) {
    return cost_of([&] { eval(formula()); }).bytes_written;
  };
  const auto laplacian = [&] {
    return roll(u, {1}, 0) + roll(u, {-1}, 0) + roll(u, {1}, 1) + roll(u, {-1}, 1) - 4 * u;
  };
  EXPECT_EQ(bytes_of(laplacian), 8000);
  EXPECT_HOLDS((laplacian()[{Slice(0, 2), Slice(0, 2)}]), {{2050, 2000}, {50, 0}});
  const auto smoothed = [&] { return neighbours_mean(pad(u, {{1, 1}}, PadMode::edge)); };
  EXPECT_EQ(bytes_of(smoothed), 8000);
  EXPECT_HOLDS((smoothed()[{Slice(0, 2), Slice(0, 2)}]), {{12.75, 13.5}, {50.25, 51}});
}

TEST_P(Fusion, AGpuGuardsTheLoadsOfASmallStencil) {
  if (on_host() || runtime::context_of(default_device()).properties().max_operands < 16)
    GTEST_SKIP() << "it splits its loops instead";
  const Tensor u = counting({40, 50}, float32);
  const auto gradient = [&] { return roll(u, {1}, 0) - roll(u, {-1}, 1); };
  EXPECT_TRUE(is_one_kernel(gradient));
  EXPECT_TRUE(is_one_kernel([&] { return max(gradient(), 1); }));
  EXPECT_HOLDS(max(gradient(), 1)[Slice(0, 2)], {1999, -1});
}

TEST_P(Fusion, ALargeStencilIsReadWhereItLiesToo) {
  const Tensor u = counting({2051, 2080}, int32);
  Tensor found;
  const Stats cost = cost_of([&] { eval(found = roll(u, {1, -3}, {0, 1}) - roll(u, {2}, 1)); });
  EXPECT_EQ(cost.bytes_written, u.size() * 4);
  const Tensor row = arange(2051)[{Slice(), newaxis}];
  const Tensor column = arange(2080);
  EXPECT_TRUE(
      all(found == ((row - 1) % 2051 - row) * 2080 + (column + 3) % 2080 - (column - 2) % 2080)
          .item<bool>());
}

TEST_P(Fusion, AllPairsOfManyPointsAreSummedRowByRow) {
  // A GPU takes four rows at once, and these do not come out even.
  const Tensor a = counting({2050}, int32);
  const Tensor distances = abs(a[{Slice(), newaxis}] - a);
  EXPECT_TRUE(same(sum(distances, 1), astype((a * (a + 1) + (2049 - a) * (2050 - a)) / 2, int64)));
  EXPECT_TRUE(same(argmin(distances, 1), astype(a, int64)));
  // The same where both operands change within a row.
  const Tensor points = counting({2050, 32}, int32) % 7;
  const Tensor centres = counting({64, 32}, int32) % 5;
  EXPECT_TRUE(same(sum(points[{Slice(), newaxis}] * centres, -1),
                   astype(matmul(points, centres.T()), int64)));
}

TEST_P(Fusion, ManyRowsOfAnyLengthAreNormalised) {
  // So much work gets a GPU kernel that is fitted to its rows.
  for (const std::int64_t length : {10, 601}) {
    const std::int64_t rows = (1 << 22) / length + 1;
    const Tensor x = counting({rows, length}, int32);
    eval(x);
    EXPECT_TRUE(
        all(max(x, -1, keepdims) - x == length - 1 - counting({length}, int32)).item<bool>());
  }
}

TEST_P(Fusion, ASliceThatIsAssignedToZerosIsReadWhereItLies) {
  const Tensor u = counting({2000}, float32);
  Tensor differences;
  const Stats cost = cost_of([&] {
    Tensor padded = zeros({2002});
    padded.at(Slice(1, -1)) = u;
    eval(differences = padded[Slice(2, {})] - padded[Slice({}, -2)]);
  });
  EXPECT_EQ(cost.bytes_written, 8000);
  EXPECT_HOLDS(differences[asarray({0, 1, -1})], {1, 2, -1998});
}

TEST_P(Fusion, SmallValuesOfOneFormulaShareALaunch) {
  const Tensor a = counting({100}, float32);
  const Tensor b = counting({100}, float32);
  std::vector values{a * 2 + 1, b * 3 + 4};
  EXPECT_EQ(cost_of([&] { eval(values); }).kernels_launched, 1);
  EXPECT_HOLDS(stack(values).T()[2], {5, 10});
  values = {a * 2 + 1, b + 4};
  EXPECT_EQ(cost_of([&] { eval(values); }).kernels_launched, 2);
}

TEST_P(Fusion, AProductsOperandIsNotTransposedOnTheWay) {
  const Tensor a = counting({20, 30}, float32);
  const Tensor w = counting({20, 4}, float32);
  const auto scaled = [&] {
    Tensor operand = a.T() * 2;
    Tensor product = matmul(operand, w);
    operand = {};
    return product;
  };
  EXPECT_THAT(explain(scaled), testing::Not(HasSubstr("kernel 2")));
  EXPECT_TRUE(same(scaled(), matmul(a.T(), w) * 2));

  const Tensor heads = counting({2, 5, 6}, float32) % 5;
  const Tensor values = counting({2, 6, 10}, float32) % 3;
  eval(heads, values);
  const auto mixed = [&] {
    return reshape(permute_dims(matmul(heads, values), {1, 0, 2}), {5, 20});
  };
  Tensor joined;
  EXPECT_EQ(cost_of([&] {
              joined = matmul(mixed(), w);
              eval(joined);
            }).kernels_launched,
            2);
  const Tensor stored = mixed();
  eval(stored);
  EXPECT_TRUE(same(joined, matmul(stored, w)));
}

TEST_P(Fusion, StackedFormulasShareAKernel) {
  const Tensor a = sample({1000});
  EXPECT_TRUE(is_one_kernel([&] {
    const Tensor shared = exp(a);
    return stack({shared + 1, shared * a, sqrt(shared)});
  }));
}

TEST_P(Fusion, AConcatKeepsNoLargeSourceAlive) {
  Tensor edges;
  const Stats cost = cost_of([&] {
    const Tensor field = sample({100, 1000});
    edges = concat({field[0], field[-1]});
  });
  EXPECT_EQ(cost.bytes_in_use, 8000);
}

TEST_P(Fusion, ASteadyLoopMakesNoPlans) {
  const Tensor inputs = sample({100, 16, 64});
  const Tensor w = sample({64, 64});
  Tensor outputs = sample({100, 16, 64});
  Tensor h = sample({16, 64});
  const auto turn = [&](int i) {
    h = tanh(matmul(h, w) / (i + 64) + roll(inputs[i], {1}, 1));
    outputs.at(i) = h - cumulative_sum(sort(h), 1);
  };
  for (int i = 0; i < 3; ++i) turn(i);
  const Stats cost = cost_of([&] {
    for (int i = 3; i < 100; ++i) turn(i);
  });
  EXPECT_EQ(cost.plans_made, 0);
}

TEST_P(Fusion, AnExpensiveValueIsStoredBeforeItIsBroadcast) {
  const Tensor x = sample({300, 20});
  const Tensor row = sample({20});
  EXPECT_EQ(cost_of([&] { eval(x * sin(row)); }).kernels_launched, 2);
  EXPECT_TRUE(is_one_kernel([&] { return x * (row + 1); }));
}

TEST_P(Fusion, AHeldValueIsStoredInPassing) {
  const Tensor x = sample({100});
  const Tensor held = exp(x);
  EXPECT_EQ(cost_of([&] { eval(held + 1); }).bytes_written, 800);
  EXPECT_EQ(cost_of([&] { eval(held); }).kernels_launched, 0);
}

TEST_P(Fusion, WritesCostWhatTheyWrite) {
  Tensor x = counting({100'000});
  const Stats chain = cost_of([&] {
    for (int i = 1; i <= 200; ++i) x.at(i) = x[i - 1] + 2;
    eval(x);
  });
  EXPECT_EQ(chain.bytes_written, 200 * 8);
  EXPECT_HOLDS(x[Slice(199, 202)], {398, 400, 201});

  Tensor cache = sample({1000, 64});
  const Tensor row = sample({64});
  const Stats appends = cost_of([&] {
    for (int i = 0; i < 100; ++i) {
      cache.at(i) = row * i;
      eval(sum(cache[Slice(0, i + 1)], 0));
    }
  });
  EXPECT_LE(appends.bytes_written, 100 * 2 * 64 * 4);
  EXPECT_LE(appends.peak_bytes, 64 * 1024);
}

TEST_P(Fusion, AJacobiStepIsOnePassOverTwoGrids) {
  constexpr std::int64_t kGridBytes = 200L * 200 * 4;
  constexpr int kSteps = 20;
  Tensor u = sample({200, 200});
  const Stats cost = cost_of([&] {
    for (int step = 0; step < kSteps; ++step) {
      u.at(Slice(1, -1), Slice(1, -1)) = neighbours_mean(u);
      u.at(0) = 1;
      u.at(-1) = u[-2];
      u.at(Slice(), 0) = 0;
      u.at(Slice(), -1) = u[{Slice(), -2}];
    }
    eval(u);
  });
  EXPECT_LE(cost.bytes_written, kSteps * kGridBytes * 105 / 100);
  EXPECT_LE(cost.peak_bytes, kGridBytes * 105 / 100);
}

TEST_P(Fusion, ScalarsAndLengthsAreNotCompiledIn) {
  const Tensor x = sample({1000});
  const Stats cost = cost_of([&] {
    for (int i = 1; i <= 1000; ++i) eval(tanh(x * i) + (i % 7));
    for (int i = 1; i <= 1000; ++i) eval(tanh(x[Slice(0, i)] * 2) + 2);
  });
  EXPECT_LE(cost.kernels_compiled, 8);
  const Stats sums = cost_of([&] {
    for (int i = 1; i <= 1000; ++i) eval(sum(exp(x[Slice(0, i)] * i)));
  });
  EXPECT_LE(sums.kernels_compiled, 8);
}

TEST_P(Fusion, ATrainingLoopStopsCompiling) {
  const Tensor x = sample({64, 8});
  const Tensor y = matmul(x, sample({8, 3}));
  Tensor w = zeros({8, 3});
  Tensor b = zeros({3});
  Tensor velocity = zeros({8, 3});
  double loss = 0;
  const auto turn = [&](int i) {
    const Tensor error = matmul(x, w) + b - y;
    velocity = 0.9 * velocity + matmul(x.T(), error) / 64;
    w -= 0.1 / (1 + 0.001 * i) * velocity;
    b -= 0.01 * mean(error, 0);
    loss = mean(error * error).item();
  };
  for (int i = 0; i < 3; ++i) turn(i);
  const Stats cost = cost_of([&] {
    for (int i = 3; i < 300; ++i) turn(i);
  });
  EXPECT_EQ(cost.kernels_compiled, 0);
  EXPECT_LT(loss, 0.01);
}

TEST_P(Fusion, WorkThatHasRunNoLongerCountsAsPending) {
  const Tensor w = sample({8, 8});
  Tensor x = sample({8, 8});
  const auto turns = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const Tensor hidden = tanh(x) + 1;
      const Tensor total = sum(hidden, -1, keepdims);
      x = matmul(hidden, w) / total;
    }
  };
  turns(200);
  EXPECT_EQ(cost_of([&] { turns(400); }).kernels_compiled, 0);
}

TEST_P(Fusion, ALoopThatNeverReadsStopsCompiling) {
  Tensor x = sample({100});
  const Tensor y = sample({100});
  const auto turns = [&](int count) {
    for (int i = 0; i < count; ++i) x = tanh(x * 0.5 + y) * 0.9 - 0.1;
  };
  turns(200);
  EXPECT_EQ(cost_of([&] { turns(5000); }).kernels_compiled, 0);
}

void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256UL * 1024);
  pthread_t thread{};
  const auto start = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_P(Fusion, AMillionOperationsNeedLittleStackOrMemory) {
  const Tensor start = counting({4});
  for (const bool is_read : {true, false}) {
    const Stats cost = cost_of([&] {
      on_small_stack([&] {
        Tensor x = start;
        for (int i = 0; i < 1'000'000; ++i) x = x + 1;
        if (is_read) {
          EXPECT_EQ(x[3].item<int>(), 1'000'003);
        }
      });
    });
    EXPECT_LE(cost.peak_bytes, 1024);
    EXPECT_GE(cost.kernels_launched, 1'000'000 / 200) << "the graph was left to grow";
  }
}

TEST_P(Fusion, PendingWorkDoesNotPinEveryInput) {
  constexpr std::int64_t kBytes = 4 << 20;
  const std::vector<float> batch(kBytes / 4, 1);
  Tensor total = zeros({});
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 60; ++i) total += mean(asarray(batch));
  });
  EXPECT_LE(cost.peak_bytes, 20 * kBytes);
  EXPECT_EQ(total.item(), 60);
}

TEST_P(Fusion, ManyOperandsAreCutIntoKernels) {
  std::vector<Tensor> terms;
  terms.reserve(100);
  for (int i = 0; i < 100; ++i) terms.push_back(counting({50}) + i);
  Tensor total = zeros({50}, int64);
  for (const Tensor& term : terms) total += term;
  EXPECT_TRUE(same(total, arange(50) * 100 + 4950));
}

TEST_P(Fusion, ExplainDescribesWithoutRunning) {
  const Tensor x = sample({4, 8});
  const Tensor p = softmax(x);
  std::string plan;
  EXPECT_EQ(cost_of([&] { plan = explain(p); }).kernels_launched, 0);
  EXPECT_THAT(plan, HasSubstr("reducing (8,): reads 128 bytes, writes 128 bytes"));
  EXPECT_THAT(plan, testing::Not(HasSubstr("kernel 2")));
  EXPECT_EQ(explain(x), "no kernels\n");
  const Tensor w = sample({8, 10});
  EXPECT_THAT(explain([&] { return matmul(x, w); }), HasSubstr("m 4, n 10, k 8"));
}

TEST_P(Fusion, CanBeTurnedOff) {
  const Tensor x = sample({10});
  const FusionScope off(false);
  EXPECT_EQ(cost_of([&] { exp(x + 1) * x; }).kernels_launched, 3);
}

}  // namespace
}  // namespace plait::test

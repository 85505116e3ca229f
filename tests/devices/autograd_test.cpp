// Leaves, scopes, misuse, and what backward costs.
#include <thread>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Autograd, DeviceTest);
PLAIT_DEVICE_SUITE(FusedBackward, FusedTest);

Tensor leaf(const NestedList& values) { return asarray(values, float32).set_requires_grad(); }

Tensor gradient_of(const std::function<Tensor(const Tensor&)>& formula, const NestedList& at) {
  const Tensor x = leaf(at);
  sum(formula(x)).backward();
  return x.grad() + 0;  // Never -0.
}

TEST_P(Autograd, BroadcastsAreSummed) {
  const Tensor a = leaf({{1}, {2}});
  const Tensor b = leaf({10, 20, 30});
  sum(a * b).backward();
  EXPECT_HOLDS(a.grad(), {{60}, {60}});
  EXPECT_HOLDS(b.grad(), {3, 3, 3});
}

TEST_P(Autograd, TiesShareAndEdgesAreAsInPyTorch) {
  EXPECT_HOLDS(gradient_of([](const auto& x) { return max(x); }, {7, 2, 7, 7, 7}),
               {0.25, 0, 0.25, 0.25, 0.25});
  EXPECT_HOLDS(gradient_of([](const auto& x) { return maximum(x[0], x[1]); }, {3, 3}), {0.5, 0.5});
  EXPECT_HOLDS(gradient_of([](const auto& x) { return relu(x) + abs(x); }, {-1, 0, 1}), {-1, 0, 2});
  EXPECT_HOLDS(gradient_of([](const auto& x) { return clip(x, 0, 1); }, {-1, 0, 1, 2}),
               {0, 1, 1, 0});
  EXPECT_HOLDS(gradient_of([](const auto& x) { return x % 2; }, {-2, 0, 3}), {1, 1, 1});
  EXPECT_HOLDS(gradient_of([](const auto& x) { return nn::max_pool1d(x, 2); }, {{4, 4, 1, 2}}),
               NestedList{NestedList{1, 0, 0, 1}});
}

TEST_P(Autograd, RepeatedIndicesAddUp) {
  const auto formula = [](const auto& x) {
    return x[asarray({2, 0, 2, 2})] * asarray({1, 2, 3, 4});
  };
  EXPECT_HOLDS(gradient_of(formula, {1, 1, 1}), {2, 0, 8});
  // One after another, bfloat16 would stall at 256.
  const Tensor x = ones({2}, bfloat16).set_requires_grad();
  sum(x[zeros({4096}, int32)]).backward();
  EXPECT_HOLDS(x.grad(), {4096, 0});
}

TEST_P(Autograd, AGatherMayTakeTheBufferOfItsIndices) {
  // Sorting's gradient is such a gather, and this length leaves a GPU threads to spare.
  const Tensor x = flip(counting({3001}, float64)).set_requires_grad();
  sort(x).backward(counting({3001}, float64) * 0.37);
  EXPECT_TRUE(same(x.grad(), x * 0.37));
}

TEST_P(Autograd, ZerosInPowersAndProducts) {
  EXPECT_HOLDS(gradient_of([](const auto& x) { return pow(x[0], x[1]); }, {{0, 0, 0}, {2, 1, 0}}),
               {{0, 1, 0}, {0, 0, 0}});
  EXPECT_HOLDS(gradient_of([](const auto& x) { return prod(x, 1); }, {{4, 0, 5}, {0, 0, 5}}),
               {{0, 20, 0}, {0, 0, 0}});
}

TEST_P(Autograd, ABranchNotTakenHasNoPart) {
  EXPECT_HOLDS(gradient_of([](const auto& x) { return where(x > 0, sqrt(x), 0); }, {-1, 0, 4}),
               {0, 0, 0.25});
}

TEST_P(Autograd, ActivationsHaveSlopesFarFromZero) {
  const NestedList far{-1e30, -200, 200, 1e30};
  EXPECT_TRUE(near(gradient_of(sigmoid, far), {0, 0, 0, 0}));
  for (const auto f :
       {silu, mish, softplus, hard_swish, +[](Tensor x) { return elu(std::move(x)); },
        +[](Tensor x) { return gelu(std::move(x), Gelu::tanh); }}) {
    EXPECT_TRUE(near(gradient_of(f, far), {0, 0, 1, 1}));
  }
}

TEST_P(Autograd, GradientsAccumulateAndCopiesShareThem) {
  const Tensor x = leaf({1, 2});
  const Tensor same_leaf = x;  // NOLINT(performance-unnecessary-copy-initialization)
  EXPECT_FALSE(x.grad().has_value());
  sum(x * x).backward();
  (same_leaf * 3).backward(asarray({1.0, 10.0}));
  EXPECT_HOLDS(same_leaf.grad(), {5, 34});
  x.set_grad(asarray({7.0, 7.0}));
  sum(x).backward();
  EXPECT_HOLDS(x.grad(), {8, 8});
  x.clear_grad();
  EXPECT_FALSE(same_leaf.grad().has_value());

  const Tensor number = leaf(3);
  number.backward();
  EXPECT_HOLDS(number.grad(), 1);
  const Tensor kept = (x * 2).set_requires_grad();
  sum(kept * kept).backward();
  EXPECT_HOLDS(kept.grad(), {4, 8});
  EXPECT_HOLDS(x.grad(), {8, 16});
}

TEST_P(Autograd, AWriteChangesNoSavedValue) {
  Tensor x = leaf({1, 2});
  Tensor y = exp(x * 0) * x * x;
  const Tensor loss = sum(y * y);
  y.at(0) = 100;
  {
    const NoGrad updating;
    x.at(1) = 50;
    x -= 1;
    x.at(x > 10) = 9;
    EXPECT_FALSE((x * 2).requires_grad());
  }
  loss.backward();
  EXPECT_TRUE(x.is_leaf());
  EXPECT_HOLDS(x, {0, 9});
  EXPECT_HOLDS(x.grad(), {4, 32});
  x += 1;
  EXPECT_FALSE(x.is_leaf());
}

TEST_P(Autograd, AcrossDevices) {
  const Tensor x = asarray({1.0, 2.0}, "cpu").set_requires_grad();
  sum(x * x).backward();
  if (on_host()) return;
  const Tensor moved = x.to(GetParam());
  EXPECT_TRUE(moved.requires_grad());
  EXPECT_FALSE(moved.grad().has_value());
  sum((moved * 3).to("cpu")).backward();
  EXPECT_HOLDS(moved.grad(), {3, 3});
  EXPECT_HOLDS(x.grad(), {5, 7});
  EXPECT_EQ(x.grad().device(), Device("cpu"));

  const Tensor only_there = asarray({1.0}, "cpu").set_requires_grad().to(GetParam());
  EXPECT_EQ(cost_of([&] { sum(only_there * 2).backward(); }).host_transfers, 0);
  EXPECT_HOLDS(only_there.grad(), {2});
}

TEST_P(Autograd, NestsToAnyOrder) {
  const auto fifth = [](const Tensor& x) { return x * x * x * x * x; };
  const Tensor two = full({}, 2.0);
  EXPECT_HOLDS(grad(grad(grad(grad(fifth))))(two), 240);
  // The inner derivative must not take the outer variable for its own.
  const auto outer = [](const Tensor& x) {
    return x * grad([&](const Tensor& y) { return x + y; })(x);
  };
  EXPECT_HOLDS(grad(outer)(two), 1);

  const Tensor w = leaf(3);
  const auto [value, slope] = value_and_grad([&](const Tensor& x) { return w * x * x; })(two);
  EXPECT_FALSE(w.grad().has_value());
  (value + slope).backward();
  EXPECT_HOLDS(w.grad(), 8);

  const Vjp call = vjp([](const Tensors& x) { return Tensors{x[0] * x[0], x[0] * 5}; }, {two, two});
  EXPECT_FALSE(call.outputs[0].requires_grad());
  EXPECT_HOLDS(stack(call.pullback({two, {}})), {8, 0});
  EXPECT_HOLDS(stack(call.pullback({two, two})), {18, 0});
}

TEST_P(Autograd, MisuseIsNamed) {
  const Tensor x = leaf({1, 2});
  EXPECT_FAILS(ShapeError, "is not one number; sum it, or pass a seed", (x * 2).backward());
  EXPECT_FAILS(ShapeError, "shape (3,) does not fit", x.backward(ones({3})));
  EXPECT_FAILS(DTypeError, "int64 has no gradients", arange(2).set_requires_grad());
  EXPECT_FAILS(DTypeError, "int64 has no gradients",
               grad([](const auto& t) { return sum(t); })(arange(2)));
  EXPECT_FAILS(DTypeError, "take real()", sum(astype(x, complex64)).backward());
  EXPECT_FAILS(ValueError, "depends on no tensor", sum(detach(x)).backward());
  EXPECT_FAILS(ShapeError, "does not fit", x.set_grad(ones({3})));
  const auto wrong = custom_vjp([](const auto& t) { return t; },
                                [](const auto&...) { return Tensors{ones({3})}; });
  EXPECT_FAILS(ShapeError, "gave shape (3,) for input 0", sum(wrong({x})[0]).backward());
  int calls = 0;
  const Tensor fickle =
      checkpoint([&](const Tensor& t) { return ++calls == 1 ? exp(t) : exp(exp(t)); }, x);
  EXPECT_FAILS(ValueError, "other operations", sum(fickle).backward());

  const Tensor loss = sum(x * x);
  loss.backward({}, retain_graph);
  loss.backward();
  EXPECT_FAILS(ValueError, "retain_graph", (loss + sum(x)).backward());
  EXPECT_HOLDS(x.grad(), {4, 8});
}

TEST_P(Autograd, ALongHistoryNeedsNoStack) {
  const Tensor x = leaf(1);
  for (const bool walks : {false, true}) {
    Tensor y = x;
    for (int i = 0; i < (on_host() ? 100'000 : 300); ++i) y = -y;
    if (walks) y.backward();
  }
  EXPECT_HOLDS(x.grad(), 1);
}

TEST_P(Autograd, ThreadsAddToOneGradient) {
  const Tensor x = leaf({1, 2});
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 10; ++i) sum(x * x).backward();
      });
    }
  }
  EXPECT_HOLDS(x.grad(), {80, 160});
}

TEST_P(Autograd, ACheckpointDrawsTheSameNumbersAndCountsOnce) {
  nn::Sequential block{nn::Linear(8, 8), nn::BatchNorm(8), nn::Dropout()};
  const Tensor x = sample({4, 8});
  Tensors gradients;
  for (const bool recomputes : {false, true}) {
    random::seed(1);
    block.zero_grad();
    sum(square(recomputes ? checkpoint(block, x) : block(x))).backward();
    gradients.push_back(block.parameters()[0]->grad());
    EXPECT_EQ(random::default_generator().position(), 32);
  }
  EXPECT_TRUE(near(gradients[1], gradients[0].to_vector<double>(), 1e-4));
  EXPECT_HOLDS(*block.state().at("1.num_batches_tracked"), 2);
}

TEST_P(FusedBackward, AnElementwiseLossAndItsGradientsTakeTwoKernels) {
  for (const Shape& shape : {Shape{4096}, Shape{}}) {
    const Tensor x = sample({4096});
    const Tensor w = sample(shape).set_requires_grad();
    const Tensor b = sample(shape).set_requires_grad();
    const Stats cost = cost_of([&] {
      const Tensor loss = mean(square(tanh(w * x + b) * exp(-w) - x));
      loss.backward();
      synchronize(loss, w.grad(), b.grad());
    });
    EXPECT_LE(cost.kernels_launched, 2) << shape;
  }
}

TEST_P(FusedBackward, AFormulaOfOneValueSavesNothingMore) {
  const Tensor x = sample({64, 256}).set_requires_grad();
  Tensor y;
  const Stats cost = cost_of([&] {
    y = [&] {
      const Tensor gap = x - mean(x, -1, keepdims);
      const Tensor t = gap / sqrt(mean(gap * gap, -1, keepdims));
      return 0.5 * t * (1 + tanh(0.8 * (t + 0.04 * t * t * t)));
    }();
    synchronize(y);
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LT(cost.bytes_in_use, x.size() * 4 * 11 / 10);
}

TEST_P(FusedBackward, SavedValuesGoAsItPassesAndACheckpointSavesFew) {
  constexpr int kDepth = 16;
  const Tensor w = (sample({32, 32}) / 32).set_requires_grad();
  const Tensor x = sample({4096, 32});  // Much larger than a kernel's workspace.
  const std::int64_t bytes = x.size() * 4;
  const auto four_layers = [&](Tensor t) {
    for (int i = 0; i < 4; ++i) t = tanh(matmul(std::move(t), w));
    return t;
  };
  for (const bool recomputes : {false, true}) {
    Tensor loss = x;
    const Stats forward = cost_of([&] {
      for (int i = 0; i < kDepth / 4; ++i)
        loss = recomputes ? checkpoint(four_layers, loss) : four_layers(loss);
      synchronize(loss = sum(loss));
    });
    EXPECT_LE(forward.bytes_in_use / bytes, recomputes ? kDepth / 4 : kDepth + 1);
    const Stats backward = cost_of([&] { loss.backward(), synchronize(w.grad()); });
    EXPECT_LE(backward.peak_bytes / bytes, recomputes ? 7 : 3);
    EXPECT_LT(forward.bytes_in_use + backward.bytes_in_use, bytes);
  }
}

TEST_P(FusedBackward, ManyLookupsInATableCostOneTable) {
  const Tensor table = sample({20'000, 16}).set_requires_grad();
  Tensor loss = zeros({});
  for (int i = 0; i < 50; ++i) loss = loss + sum(table[asarray({i, i + 1})]);
  const Stats cost = cost_of([&] {
    loss.backward();
    eval(table.grad());
  });
  EXPECT_LT(cost.bytes_written, table.size() * 4 * 11 / 10);
  EXPECT_HOLDS((table.grad()[{asarray({0, 1, 50, 51}), 3}]), {1, 2, 1, 0});
}

TEST_P(FusedBackward, TheRowsOfATensorCostTheirOwnSize) {
  const Tensor x = sample({64, 256}).set_requires_grad();
  Tensor total = zeros({256});
  for (const Tensor& row : unstack(x)) total = total + row * row;
  synchronize(total);
  const Stats cost = cost_of([&] { sum(total).backward(), synchronize(x.grad()); });
  EXPECT_LE(cost.bytes_written, 3 * x.size() * 4);
  EXPECT_TRUE(same(x.grad(), x + x));
}

}  // namespace
}  // namespace plait::test

// Modules, optimizers and checkpoints. tests/python/test_nn.py compares their numbers with
// PyTorch's.
#include <gmock/gmock.h>

#include "support/device_test.h"
#include "support/scratch_folder.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Training, DeviceTest);
PLAIT_DEVICE_SUITE(FusedTraining, FusedTest);

struct Model : nn::Module {
  Model() { head.weight = embed.weight; }

  void list(nn::Members& members) override {
    members("embed", embed);
    members("mix", mix);
    members("body", body);
    members("head", head);
  }

  Tensor loss(const Tensor& tokens) const {
    Tensor x = embed(tokens);
    x = x + mix(x, {.causal = true});
    const Tensor next = reshape((tokens + 1) % 8, {-1});
    return nn::cross_entropy(head(body(reshape(std::move(x), {-1, 16}))), next);
  }

  nn::Embedding embed{8, 16};
  nn::MultiheadAttention mix{16, 2};
  nn::Sequential body{nn::Linear(16, 16), nn::BatchNorm(16), relu, nn::Dropout(0.1),
                      nn::LayerNorm(16)};
  nn::Linear head{16, 8, nn::no_bias};
};

Tensor step(const Model& model, nn::Optimizer& optimizer, const Tensor& tokens) {
  optimizer.zero_grad();
  const Tensor loss = model.loss(tokens);
  loss.backward();
  optimizer.step();
  return detach(loss);
}

Tensor batch() { return random::default_generator().integers({4, 6}, 0, 8); }

TEST_P(Training, NamesArePyTorchsAndATiedWeightCountsOnce) {
  Model model;
  std::vector<std::string> names;
  for (const auto& [name, value] : model.state_dict()) names.push_back(name);
  EXPECT_THAT(names,
              testing::IsSupersetOf({"embed.weight", "head.weight", "mix.in_proj_bias",
                                     "mix.out_proj.weight", "body.1.running_var", "body.4.bias"}));
  EXPECT_EQ(names.size(), 15);
  EXPECT_EQ(model.parameters().size(), 11);

  auto values = Model().state_dict();
  values.erase("head.weight");
  model.load_state_dict(values);
  EXPECT_TRUE(same(*model.head.weight, values.at("embed.weight")));
  EXPECT_TRUE(model.head.weight->requires_grad());
}

TEST_P(Training, AStateThatDoesNotFitChangesNothing) {
  nn::Linear layer(2, 3);
  const Tensor before = *layer.bias;
  const Tensor bias = ones({3});
  EXPECT_FAILS(ValueError, "no values for 'weight'; the module has no 'w'",
               layer.load_state_dict({{"bias", bias}, {"w", bias}}));
  EXPECT_FAILS(ShapeError, "'weight' has shape (3, 2)",
               layer.load_state_dict({{"bias", bias}, {"weight", ones({2, 3})}}));
  EXPECT_TRUE(same(*layer.bias, before));
  EXPECT_THAT(layer.load_state_dict({{"bias", bias}}, false).missing,
              testing::ElementsAre("weight"));
  EXPECT_HOLDS(*layer.bias, {1, 1, 1});
}

TEST_P(Training, FrozenLayersStayAndAnOptimizerFollowsAMove) {
  const Device device = GetParam();
  const DeviceScope host("cpu");
  nn::Sequential model{nn::Linear(2, 2), nn::Linear(2, 1)};
  model[0].set_requires_grad(false);
  nn::Adam optimizer(model.parameters(), {.lr = 0.25});
  const auto before = model.state_dict();
  for (const Options& options : {Options(float32, "cpu"), Options(float64, device)}) {
    model.to(options);
    optimizer.zero_grad();
    sum(model(ones({1, 2}, options))).backward();
    optimizer.step();
  }
  auto after = model.state_dict();
  EXPECT_TRUE(same(after.at("0.weight").to("cpu"), astype(before.at("0.weight"), float64)));
  EXPECT_TRUE(near(after.at("1.bias"), {before.at("1.bias").item() - 0.5}));
  EXPECT_EQ(optimizer.state_dict().at("3.exp_avg").device(), device);
}

TEST_P(Training, MixedPrecisionKeepsWeightsStateAndLossesInFloat32) {
  random::seed(0);
  Model model;
  nn::AdamW optimizer(model.parameters(), {.lr = 0.02});
  const Autocast mixed;
  Tensor loss;
  for (int i = 0; i < 40; ++i) loss = step(model, optimizer, batch());
  EXPECT_LT(loss.item(), 0.3);
  EXPECT_EQ(model.head(ones({16})).dtype(), bfloat16);
  EXPECT_EQ(model.body(ones({2, 16})).dtype(), float32);
  for (const Tensor& x : {loss, *model.head.weight, model.head.weight->grad(),
                          optimizer.state_dict().at("0.exp_avg")})
    EXPECT_EQ(x.dtype(), float32);
}

TEST_P(Training, AResumedRunGivesTheSameBits) {
  const ScratchFolder folder;
  const std::string path = folder / "run.safetensors";
  const nn::AdamOptions options{.lr = nn::warmup_schedule(nn::cosine_schedule(0.1, 5), 2)};
  Model unbroken;
  nn::AdamW first(unbroken.parameters(), options);
  for (int i = 0; i < 6; ++i) {
    if (i == 3) nn::save_checkpoint(path, {unbroken.state(), {&first}}, {{"epoch", full({}, 3)}});
    step(unbroken, first, batch());
  }

  Model resumed;
  nn::AdamW second(resumed.parameters(), options);
  nn::SGD another(resumed.parameters(), {.momentum = 0.9});
  EXPECT_FAILS(ValueError, "another optimizer's",
               nn::load_checkpoint(path, {resumed.state(), {&another}}));
  EXPECT_HOLDS(nn::load_checkpoint(path, {resumed.state(), {&second}}).at("epoch"), 3);
  for (int i = 0; i < 3; ++i) step(resumed, second, batch());
  const auto expected = unbroken.state_dict();
  for (const auto& [name, value] : resumed.state_dict())
    EXPECT_TRUE(same(value, expected.at(name))) << name;
}

TEST_P(Training, EachGroupHasItsOwnOptionsAndRule) {
  const nn::Parameter a(zeros({}));
  const nn::Parameter b(zeros({}));
  nn::SGD optimizer({a}, {.lr = nn::step_schedule(4, 1, 0.5)});
  optimizer.add_group(nn::Adam::group({b}, {.lr = 10}));
  EXPECT_FAILS(ValueError, "in two groups", optimizer.add_group(nn::SGD::group({b})));
  nn::SGD copy = optimizer;
  (*a + *b).backward();
  optimizer.step();
  optimizer.set_lr(100, 1);
  copy.load_state_dict(optimizer.state_dict());
  copy.step();
  EXPECT_TRUE(near(stack({*a, *b}), {-6, -110}));
  EXPECT_EQ(optimizer.steps(), 1);
}

/// Has state for each parameter, and some of its own.
struct Impatient : nn::Optimizer {
  explicit Impatient(std::vector<nn::Parameter> parameters)
      : Optimizer(
            std::move(parameters), [](std::int64_t) { return 1.0; }, {"total"},
            [](Update& u) { u.value = u.value - (u.state[0] += u.gradient) * u.lr; }) {}

  void step() override {
    for (int i = ++repeats; i > 0; --i) Optimizer::step();
  }
  std::map<std::string, Tensor> state_dict() const override {
    auto values = Optimizer::state_dict();
    values["repeats"] = full({}, repeats);
    return values;
  }
  void load_state_dict(const std::map<std::string, Tensor>& values) override {
    auto rest = values;
    rest.erase("repeats");
    Optimizer::load_state_dict(rest);
    repeats = values.at("repeats").item<int>();
  }

  int repeats = 0;
};

TEST_P(Training, ACheckpointHoldsAUsersOptimizerAndLeavesOutFrozenWeights) {
  const ScratchFolder folder;
  nn::Linear layer(1, 1);
  layer.load_state_dict({{"weight", ones({1, 1})}, {"bias", zeros({1})}});
  save(folder / "base.safetensors", layer.state_dict());
  layer.weight->set_requires_grad(false);
  Impatient first(layer.parameters());
  sum(layer(ones({1}))).backward();
  first.step();
  nn::save_checkpoint(
      folder / "run.safetensors",
      {.model = layer.state(), .optimizers = {&first}, .frozen = layer.frozen_parameters()});
  EXPECT_FALSE(load_all(folder / "run.safetensors", "cpu").contains("model.weight"));

  nn::Linear resumed(1, 1);
  resumed.load_weights(folder / "base.safetensors");
  Impatient second(resumed.parameters());
  nn::load_checkpoint(folder / "run.safetensors", {resumed.state(), {&second}});
  resumed.bias->set_grad(ones({1}));
  second.step();
  EXPECT_HOLDS(resumed(ones({1})), {1 - 1 - 2 - 3});
}

TEST_P(Training, AFunctionalCallLeavesTheModuleAsItWas) {
  nn::Sequential model{nn::BatchNorm(1), nn::Linear(1, 1)};
  const auto before = model.state_dict();
  const auto loss = [&](const Tensor& bias) {
    return sum(
        nn::functional_call(model, {{"1.bias", bias}}, reshape(asarray({1.F, 3.F}), {2, 1})));
  };
  const auto [value, gradient] = value_and_grad(loss)(full({1}, 5.0));
  EXPECT_TRUE(near(value, {10}));
  EXPECT_HOLDS(gradient, {2});
  EXPECT_FAILS(ShapeError, "'1.bias' has shape (1,) in the module", loss(ones({2})));
  for (const auto& [name, x] : model.state_dict()) EXPECT_TRUE(same(x, before.at(name))) << name;
  EXPECT_EQ(model.named_modules().back().first, "1");
}

TEST_P(Training, AHookReplacesAGradientUntilItIsRemoved) {
  const nn::Parameter weight(ones({2}));
  const HookHandle handle = register_hook(*weight, [](const Tensor& g) { return g * 10; });
  for (int i = 0; i < 2; ++i) {
    sum(*weight + *weight).backward();
    handle.remove();
  }
  EXPECT_HOLDS(weight->grad(), {22, 22});
}

TEST_P(Training, AClassOrAnIndexOutOfRangeIsReported) {
  EXPECT_FAILS(IndexError, "cross_entropy: index 3 is out",
               nn::cross_entropy(ones({2, 3}), asarray({0, 3})).item());
  EXPECT_FAILS(IndexError, "cross_entropy: index -1 is out",
               nn::cross_entropy(ones({2, 3}), asarray({2, -1})).item());
  EXPECT_FAILS(IndexError, "embedding: index -2 is out",
               sum(nn::embedding(asarray({-2, 4}), ones({5, 2}))).item());
  EXPECT_FAILS(ShapeError, "the target has shape (4,), not (4, 1)",
               nn::mse_loss(ones({4, 1}), ones({4})));
  EXPECT_FAILS(ShapeError, "does not fit a weight", nn::Conv2d(3, 4, 3)(ones({1, 2, 5, 5})));
  EXPECT_FAILS(ShapeError, "is larger than", nn::max_pool2d(ones({1, 2, 2}), 3));
  EXPECT_FAILS(ValueError, "a stride of 0", nn::avg_pool1d(ones({1, 4}), 2, {.stride = 0}));
}

TEST_P(Training, AStepRefusesAParameterThatARecordedWriteHasMadeAResult) {
  const nn::Parameter weight(ones({2}));
  nn::SGD optimizer({weight});
  weight->at(0) = 0;
  EXPECT_FAILS(ValueError, "parameter 0 is the result", optimizer.step());
}

TEST_P(Training, GradRefusesAParameterThatIsAlsoTakenFromItsModule) {
  const nn::Linear layer(2, 1);
  const auto loss = [&](const Tensor& /*weight*/) { return sum(layer(ones({1, 2}))); };
  EXPECT_FAILS(ValueError, "from its module", grad(loss)(*layer.weight));
}

TEST_P(FusedTraining, AnAdamUpdateIsOneKernelAParameterAndInPlace) {
  nn::Sequential model{nn::Linear(64, 64), nn::Linear(64, 32)};
  nn::Adam optimizer(model.parameters());
  for (int i = 0; i < 2; ++i) {
    for (const nn::Parameter& parameter : model.parameters())
      parameter->set_grad(sample(parameter->shape()));
    const Stats cost = cost_of([&] { optimizer.step(); });
    if (i == 0) continue;  // That one makes room for the state.
    EXPECT_EQ(cost.kernels_launched, 4);
    EXPECT_EQ(cost.peak_bytes, 0);
  }
}

TEST_P(FusedTraining, ALoopSettles) {
  Model model;
  nn::AdamW optimizer(model.parameters(), {.lr = nn::cosine_schedule(0.01, 100)});
  const auto run = [&](int steps) {
    return cost_of([&] {
      for (int i = 0; i < steps; ++i) {
        const Tensor tokens = random::default_generator().integers({4, 6}, 0, 8, "cpu");
        optimizer.zero_grad();
        const Tensor loss = model.loss(tokens.to(GetParam()));
        loss.backward();
        nn::clip_grad_norm(model.parameters(), 1);
        optimizer.step();
        EXPECT_GT(loss.item(), 0);
      }
    });
  };
  run(3);
  constexpr int kSteps = 70;
  const Stats cost = run(kSteps);
  EXPECT_EQ(cost.kernels_compiled, 0);
  EXPECT_EQ(cost.bytes_in_use, 0);
  // The tokens, whether the products' operands are finite, and the loss.
  EXPECT_EQ(cost.host_transfers, on_host() ? 0 : 3 * kSteps);
}

}  // namespace
}  // namespace plait::test

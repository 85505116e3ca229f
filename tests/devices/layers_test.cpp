// The modules that C++ puts together for itself. tests/python/test_layers_beside_pytorch.py
// compares the functions under them with PyTorch's.
#include <gmock/gmock.h>

#include <cmath>

#include "support/device_test.h"

namespace plait::test {
namespace {

using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

PLAIT_DEVICE_SUITE(Layers, DeviceTest);
// These have too many kernels for a GPU that the CPU imitates.
PLAIT_SUITE_ON(WholeModels, DeviceTest, "cpu", "cuda");

std::vector<std::string> names_of(nn::Module& module) {
  std::vector<std::string> names;
  for (const auto& [name, parameter] : module.state()) names.push_back(name);
  return names;
}

/// Values that depend on the names alone, so that PyTorch can be given the same.
void fill_by_name(nn::Module& module) {
  for (const auto& [name, parameter] : module.state()) {
    int phase = 0;
    for (const char letter : name) phase += letter;
    std::vector<double> values(parameter->size());
    for (double& value : values) value = std::sin(phase++) / 2;
    parameter.assign(asarray(values, parameter->shape(), float32));
  }
}

Tensor input(const Shape& shape) { return cos(counting(shape, float32)); }

TEST_P(WholeModels, AnLstmGivesWhatPyTorchsDoes) {
  nn::LSTM lstm(2, 3,
                {.num_layers = 2,
                 .batch_first = true,
                 .dropout = 0.5,
                 .bidirectional = true,
                 .proj_size = 1});
  EXPECT_THAT(names_of(lstm), IsSupersetOf({"weight_ih_l0", "bias_hh_l1", "weight_hr_l1_reverse"}));
  fill_by_name(lstm);
  lstm.eval();
  const auto [output, last] = lstm(input({1, 2, 2}));
  EXPECT_TRUE(near(output, {-0.067443, -0.090559, -0.114506, -0.075672}, 1e-5));
  EXPECT_EQ(last.c.shape(), Shape({4, 1, 3}));
}

TEST_P(Layers, ACellTakesTheStepsOfItsLayer) {
  const nn::GRU gru(2, 3);
  nn::GRUCell cell(2, 3);
  static_cast<nn::RecurrentCell&>(cell) = gru.cells[0];
  const Tensor x = input({2, 2});
  EXPECT_TRUE(near(cell(x[1], cell(x[0])), gru(x).state.h.to_vector<double>()));
  EXPECT_FAILS(ValueError, "GRU: only an LSTM", gru(x, {.c = x}));
}

TEST_P(WholeModels, ATransformerGivesWhatPyTorchsDoes) {
  const std::array<std::vector<double>, 2> expected{
      {{-0.214717, 0.193424, 0.818558, 0.447317, -0.220116, 0.083594, 0.819039, 0.464916},
       {-0.284266, 0.660290, 0.687500, 0.164739, -0.220434, 0.420218, 1.039116, 0.313829}}};
  for (const bool norm_first : {false, true}) {
    nn::Transformer model(4, 2, 2, 1, {.dim_feedforward = 3, .norm_first = norm_first});
    fill_by_name(model);
    model.eval();
    const nn::Masks padded{.key_padding = asarray({{false, false, true}})};
    EXPECT_TRUE(
        near(model(input({3, 1, 4}), input({2, 1, 4}), {padded, {.is_causal = true}, padded}),
             expected[norm_first ? 1 : 0], 1e-4));
  }
}

TEST_P(Layers, ContainersAndNormsNameTheirMembers) {
  nn::ModuleDict<nn::ModuleList<nn::Sequential>> parts;
  parts["down"].push_back(
      {nn::GroupNorm(1, 2), nn::PReLU(), nn::InstanceNorm1d(2), nn::Flatten(), nn::LeakyReLU(0.5)});
  EXPECT_THAT(names_of(parts),
              UnorderedElementsAre("down.0.0.weight", "down.0.0.bias", "down.0.1.weight"));
  EXPECT_TRUE(near(parts["down"][0](counting({1, 2, 2}, float32)), {-0.5, 1, -0.5, 1}, 1e-3));
  nn::ParameterList gains{nn::Parameter(ones({1})), nn::Parameter(ones({2}))};
  EXPECT_THAT(names_of(gains), UnorderedElementsAre("0", "1"));

  const nn::InstanceNorm1d norm(1, {.momentum = 1, .track_running_stats = true});
  EXPECT_TRUE(near(norm(asarray({{1.0, 5.0}})), {-1, 1}, 1e-4));
  EXPECT_HOLDS(*norm.running_var, {8});
}

TEST_P(Layers, HooksSeeAndReplaceInputsAndOutputs) {
  nn::Sequential model{nn::ReLU(), nn::Identity()};
  std::vector<double> seen;
  const HookHandle before =
      model[0].register_forward_pre_hook([](const Tensor& x) { return x - 2; });
  model[0].register_forward_hook([&](const Tensor& x, const Tensor& y) {
    seen = {sum(x).item(), sum(y).item()};
    return Tensor();
  });
  HookHandle once;
  once = model.register_forward_hook([&](const Tensor& x, const Tensor& y) {
    once.remove();
    return 10 * y + x;
  });
  const Tensor x = asarray({1.0F, 5.0F});
  EXPECT_HOLDS(model(x), {1, 35});
  EXPECT_EQ(seen, (std::vector{2.0, 3.0}));
  EXPECT_HOLDS(model(x), {0, 3});
  before.remove();
  EXPECT_HOLDS(model(x), {1, 5});
  EXPECT_FAILS(ValueError, "the hook is empty", model.register_forward_hook({}));
}

TEST_P(WholeModels, HooksSeeTheOutputOfEachKindOfModule) {
  const auto zeroes = [](nn::Module& module) {
    module.register_forward_hook([](const Tensor&, const Tensor& y) { return zeros_like(y); });
  };
  nn::LSTM lstm(4, 4);
  nn::LSTMCell cell(4, 4);
  nn::MultiheadAttention attention(4, 2);
  nn::TransformerEncoder encoder(4, 2, 1, {.dim_feedforward = 4});
  nn::MSELoss loss;
  for (nn::Module* module :
       std::initializer_list<nn::Module*>{&lstm, &cell, &attention, &encoder, &loss})
    zeroes(*module);
  const Tensor x = sample({3, 4});
  for (const Tensor& y : {lstm(x).output, cell(x).h, attention(x),
                          attention.forward(x, x, x).output, encoder(x), loss(x, -x)})
    EXPECT_FALSE(any(y).item<bool>());
  EXPECT_TRUE(all(lstm(x).state.h).item<bool>());
}

TEST_P(Layers, LossModulesKeepTheirOptionsAndWeights) {
  const Tensor x = asarray({{0.0F, 0.0F}, {0.0F, 0.0F}});
  const Tensor target = asarray({{1.0F, 0.0F}, {0.0F, 3.0F}});
  EXPECT_EQ(nn::MSELoss(nn::Reduction::sum)(x, target).item(), 10);
  EXPECT_EQ(nn::L1Loss()(x, target).item(), 1);
  EXPECT_EQ(nn::HuberLoss(2, nn::Reduction::sum)(x, target).item(), 4.5);
  EXPECT_EQ(nn::SmoothL1Loss(2, nn::Reduction::sum)(x, target).item(), 2.25);
  const Tensor weight = asarray({1.0F, 3.0F});
  const Tensor classes = asarray({0, 1});
  nn::CrossEntropyLoss weighted({.weight = weight, .reduction = nn::Reduction::sum});
  EXPECT_NEAR(weighted(x, classes).item(), 4 * std::log(2), 1e-6);
  EXPECT_THAT(names_of(weighted), UnorderedElementsAre("weight"));
  EXPECT_TRUE(weighted.parameters().empty());
  EXPECT_EQ(nn::NLLLoss({.weight = weight})(target, classes).item(), -2.5);
  EXPECT_NEAR(nn::BCELoss(weight)(x + 0.5, x).item(), 2 * std::log(2), 1e-6);
  EXPECT_NEAR(nn::BCEWithLogitsLoss({.pos_weight = weight})(x, x + 1).item(), 2 * std::log(2),
              1e-6);
  EXPECT_NEAR(nn::KLDivLoss(nn::Reduction::sum)(x, target).item(), 3 * std::log(3), 1e-6);
}

}  // namespace
}  // namespace plait::test

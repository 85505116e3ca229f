#include <array>

#include "distributed/ranks.h"
#include "support/scratch_folder.h"

namespace plait::test {
namespace {

class GradientTest : public RankTest {
 protected:
  /// `serial(xs, rank)` is what `collective` gives that rank, from all ranks' tensors. Each rank
  /// has a loss of its own. Compares the first and second derivatives of their sum.
  void expect_derivatives(const std::function<Tensor(Tensor)>& collective,
                          const std::function<Tensor(const Tensors&, int)>& serial) const {
    // Rounding makes ties for min and max.
    const Tensor all = round(drawn(1, {size, 2L * size, size}));
    const auto loss = [](const Tensor& y, int of) { return sum(sin(y * drawn(of, y.shape()))); };
    const auto own = grad([&](const Tensor& x) { return loss(collective(x), rank); });
    const auto whole = grad([&](const Tensor& xs) {
      return sum(stack(each_rank([&](int of) { return loss(serial(unstack(xs), of), of); })));
    });
    EXPECT_TRUE(close(own(all[rank]), whole(all)[rank]));
    const auto again = [](const auto& first) {
      return grad([&](const Tensor& x) { return sum(square(first(x))); });
    };
    EXPECT_TRUE(close(again(own)(all[rank]), again(whole)(all)[rank], 1e-10));
  }

  FloatScope precise{float64};
};

PLAIT_SUITE_ON(Gradients, GradientTest, "cpu", "cuda");

Tensor reduced(const Tensors& xs, Reduce op) {
  const Tensor all = stack(xs);
  return std::array{sum(all, 0), mean(all, 0), min(all, 0), max(all, 0)}[static_cast<int>(op)];
}

TEST_P(Gradients, OfReductionsAreThoseOfTheSerialProgram) {
  for (const Reduce op : {Reduce::sum, Reduce::mean, Reduce::min, Reduce::max}) {
    SCOPED_TRACE(static_cast<int>(op));
    expect_derivatives([&](Tensor x) { return group.all_reduce(std::move(x), op); },
                       [&](const Tensors& xs, int) { return reduced(xs, op); });
    expect_derivatives(
        [&](Tensor x) { return group.reduce_scatter(std::move(x), op, 1); },
        [&](const Tensors& xs, int of) { return split(reduced(xs, op), size, 1)[of]; });
  }
}

TEST_P(Gradients, OfMovesAreThoseOfTheSerialProgram) {
  expect_derivatives([&](Tensor x) { return group.all_gather(std::move(x), 1); },
                     [&](const Tensors& xs, int) { return concat(xs, 1); });
  expect_derivatives([&](Tensor x) { return group.all_gather(sum(std::move(x))); },
                     [&](const Tensors& xs, int) { return sum(stack(xs), {1, 2}); });
  expect_derivatives([&](Tensor x) { return group.broadcast(std::move(x), size - 1); },
                     [&](const Tensors& xs, int) { return xs.back(); });
  expect_derivatives([&](Tensor x) { return group.all_to_all(std::move(x), 0, 1); },
                     [&](const Tensors& xs, int of) { return split(concat(xs, 1), size)[of]; });
}

nn::Sequential network() { return nn::Sequential{nn::Linear(5, 8), silu, nn::Linear(8, 3)}; }

TEST_P(Gradients, TrainingOnPartsOfABatchMatchesTrainingOnTheWhole) {
  const Tensor inputs = drawn(2, {24, 5});
  const Tensor labels = argmax(drawn(3, {24, 3}), 1);
  random::seed(1);
  nn::Sequential shared = network();
  random::default_generator() = random::Generator(1);
  nn::Sequential serial = network();
  distributed::broadcast_parameters(group, shared.state());

  nn::AdamW together(shared.parameters(), {.lr = 0.05});
  nn::AdamW alone(serial.parameters(), {.lr = 0.05});
  const double first_loss = nn::cross_entropy(serial(inputs), labels).item();
  for (int step = 0; step < 20; ++step) {
    together.zero_grad();
    nn::cross_entropy(shared(split(inputs, size)[rank]), split(labels, size)[rank]).backward();
    distributed::average_gradients(group, shared.parameters());
    together.step();
    alone.zero_grad();
    nn::cross_entropy(serial(inputs), labels).backward();
    alone.step();
  }
  EXPECT_LT(nn::cross_entropy(shared(inputs), labels).item(), 0.7 * first_loss);
  for (const auto& [name, value] : shared.state_dict()) {
    EXPECT_TRUE(close(value, serial.state_dict()[name], 1e-9)) << name;
    EXPECT_TRUE(same(value, group.broadcast(value))) << name;
  }
}

TEST_P(Gradients, AreAveragedAcrossDtypesAndBucketsAndWhereSomeAreMissing) {
  const std::vector<std::pair<Shape, DType>> kinds{
      {{3}, float32}, {{2, 2}, bfloat16},   {{3 << 20}, float32}, {{}, complex64},
      {{0}, float32}, {{2 << 20}, float32}, {{2, 3}, float32}};
  std::vector<nn::Parameter> parameters;
  for (const auto& [shape, dtype] : kinds) {
    const int factor = 2 * static_cast<int>(parameters.size());
    parameters.emplace_back(zeros(shape, dtype))->set_grad(full(shape, factor * rank, dtype));
  }
  const nn::Parameter rare = parameters.emplace_back(zeros({2}));
  const nn::Parameter unused = parameters.emplace_back(zeros({2}));
  if (rank == size - 1) rare->set_grad(full({2}, 1.0 * size));

  distributed::average_gradients(group, parameters);
  for (int i = 0; i < std::ssize(kinds); ++i)
    EXPECT_TRUE(all(parameters[i]->grad() == i * (size - 1)).item<bool>()) << i;
  EXPECT_HOLDS(rare->grad(), {1, 1});
  EXPECT_FALSE(unused->grad().has_value());
}

TEST_P(Gradients, ParametersStayLeavesAndStayTiedWhenTheyAreBroadcast) {
  const nn::Parameter weight(full({2}, 1.0 * rank));
  const nn::Parameter count(full({}, rank), false);
  distributed::broadcast_parameters(group, {{"a", weight}, {"b", weight}, {"count", count}},
                                    size - 1);
  EXPECT_HOLDS(*count, size - 1);
  sum(square(*weight)).backward();
  EXPECT_HOLDS(weight->grad(), {2 * (size - 1), 2 * (size - 1)});
}

TEST(Ranks, KeepTheirOwnRandomStreamsWhenTheyLoadOneCheckpoint) {
  const Group group = distributed::init();
  const DeviceScope host("cpu");
  const ScratchFolder folder;
  const std::string path = folder / "run.safetensors";
  random::seed(5);
  nn::Linear layer(2, 2);
  nn::save_checkpoint(path, {layer.state()});
  const Tensor next = random::default_generator().uniform({3});

  std::map<std::string, Tensor> values = load_all(path);
  values["random"] = group.broadcast(values["random"], group.size() - 1);
  save(path, values);
  nn::load_checkpoint(path, {layer.state()});
  EXPECT_TRUE(same(random::default_generator().uniform({3}), next));
}

}  // namespace
}  // namespace plait::test

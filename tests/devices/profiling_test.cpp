#include <gmock/gmock.h>

#include <source_location>

#include "support/device_test.h"

namespace plait::test {
namespace {

using testing::HasSubstr;

PLAIT_DEVICE_SUITE(Profiling, FusedTest);

int next_line(std::source_location where = std::source_location::current()) {
  return static_cast<int>(where.line()) + 1;
}

struct Block : nn::Layer {
  void list(nn::Members& members) override { members("steps", steps); }
  Tensor forward(Tensor x) const override {
    line = next_line();
    return steps(std::move(x));
  }

  nn::Sequential steps{nn::Linear(40, 40, nn::no_bias), nn::Softmax(-1)};
  mutable int line = 0;
};

TEST_P(Profiling, ModulesNameThemselvesAndTheLineThatCallsThem) {
  const Block block;
  const Tensor x = sample({8, 40});
  eval(block(x));
  Profile profile;
  synchronize(block(x));
  profile.stop();
  std::vector<std::string> places;
  for (const ProfileRow& row : profile.rows()) places.push_back(to_string(row.place));
  const std::string at = "profiling_test.cpp:" + std::to_string(block.line);
  EXPECT_THAT(places, testing::UnorderedElementsAre(at + " Block.steps.0", at + " Block.steps.1"));
}

TEST_P(Profiling, ALabelGivesItsNameAndLineToForwardAndBackward) {
  const Tensor x = sample({50}).set_requires_grad();
  Profile profile;
  Tensor y;
  const Label outer("net");
  int line = 0;
  {
    line = next_line();
    const Label label("wave");
    y = sin(x);
  }
  eval(y);
  y.backward(y);
  eval(x.grad());
  profile.stop();
  eval(y + 1);

  std::vector<ProfileRow> rows = profile.rows();
  std::ranges::sort(rows, {}, &ProfileRow::place);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].name, "sin");
  EXPECT_EQ(rows[0].bytes, 400);
  EXPECT_EQ(to_string(rows[0].place), "profiling_test.cpp:" + std::to_string(line) + " net.wave");
  EXPECT_EQ(to_string(rows[1].place), to_string(rows[0].place) + ", backward");
  EXPECT_GT(rows[1].seconds, 0);
}

TEST_P(Profiling, AnAnomalyIsThrownWhereItCouldDoHarm) {
  const nn::Parameter w(asarray({4.0F, 0.0F}));
  nn::SGD optimizer({w});
  const auto step = [&] {
    const Tensor size = [&] {
      const Label label("root");
      return sqrt(*w);
    }();
    sum(size).backward();
    optimizer.step();
  };
  EXPECT_THAT([&] { detect_anomaly(step); },
              testing::Throws<AnomalyError>(
                  testing::Property(&AnomalyError::place, testing::Field(&Place::label, "root"))));
  EXPECT_HOLDS(*w, {4, 0});

  const Tensor x = detach(*w);
  Tensor kept;
  const auto fails = testing::ThrowsMessage<AnomalyError>(HasSubstr("log(0) = -inf"));
  EXPECT_THAT([&] { detect_anomaly([&] { kept = log(x); }); }, fails);
  EXPECT_THAT([&] { detect_anomaly([&] { sum(log(x)).item(); }); }, fails);
  EXPECT_NO_THROW(detect_anomaly([&] { kept = where(x > 0, log(x), 0); }));
  EXPECT_NO_THROW(detect_anomaly([&] { kept = log(x); }, {.infinities = false}));
}

TEST_P(Profiling, ExplainHasThreeForms) {
  const Tensor y = exp(sample({3}));
  EXPECT_THAT(explain(y), HasSubstr("  exp; ends because its result is needed"));
  EXPECT_THAT(explain(y, Explanation::listing), HasSubstr("= exp float32"));
  EXPECT_THAT(explain(y, Explanation::graphviz), testing::StartsWith("digraph"));
}

}  // namespace
}  // namespace plait::test

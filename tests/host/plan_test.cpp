#include <gmock/gmock.h>
#include <plait/plait.h>

#include <cmath>
#include <random>

#include "support/expect.h"

namespace plait::test {
namespace {

using Sizes = std::map<std::int64_t, std::int64_t>;

struct Lattice {
  explicit Lattice(int side) : inputs(static_cast<std::size_t>(side) * side) {
    for (int site = 0; site < side * side; ++site) {
      if (site % side + 1 < side) join(site, site + 1);
      if (site + side < side * side) join(site, site + side);
    }
  }

  void join(int a, int b) {
    for (const int site : {a, b}) inputs[site].push_back(std::ssize(sizes));
    sizes.emplace(sizes.size(), 4);
  }

  Plan plan(const SearchOptions& options = {}) const {
    return einsum_path(inputs, {}, sizes, options);
  }

  std::vector<Labels> inputs;
  Sizes sizes;
};

/// The textbook's dynamic programme.
double best_for_chain(const Sizes& sizes) {
  const auto count = std::ssize(sizes) - 1;
  std::vector best(count + 1, std::vector<double>(count + 1));
  for (std::int64_t length = 2; length <= count; ++length) {
    for (std::int64_t i = 0, j = length; j <= count; ++i, ++j) {
      best[i][j] = kInf;
      for (std::int64_t k = i + 1; k < j; ++k) {
        const auto step = static_cast<double>(sizes.at(i) * sizes.at(k) * sizes.at(j));
        best[i][j] = std::min(best[i][j], best[i][k] + best[k][j] + step);
      }
    }
  }
  return std::log10(best[0][count]);
}

TEST(Plan, AChainOfMatricesGetsTheBestOrder) {
  std::mt19937 random(1);
  for (const int count : {3, 6, 12, 40}) {
    std::vector<Labels> inputs;
    Sizes sizes{{0, 3000}};
    for (int i = 0; i < count; ++i) {
      inputs.push_back({i, i + 1});
      sizes[i + 1] = 200 + random() % 5000;
    }
    EXPECT_NEAR(einsum_path(inputs, {0, count}, sizes).log10_flops, best_for_chain(sizes),
                count < 14 ? 1e-9 : 0.02)
        << count;
  }
}

TEST(Plan, IsInOptEinsumsFormat) {
  const Plan plan = einsum_path({{0, 1}, {1, 2}, {2}}, {0}, {{0, 10}, {1, 20}, {2, 30}});
  EXPECT_EQ(plan.path, (std::vector<std::vector<int>>{{1, 2}, {0, 1}}));
  EXPECT_DOUBLE_EQ(plan.log10_flops, std::log10(800));
  EXPECT_EQ(plan.largest_intermediate, 20);
  EXPECT_THAT(to_string(plan), testing::EndsWith(" (1, 2) (0, 1)"));
  EXPECT_EQ(einsum_path({{0}}, {}, {{0, 2}}).path, std::vector<std::vector<int>>{{0}});
}

TEST(Plan, DoesNotDependOnTheThreadCount) {
  const Lattice lattice(10);
  const int before = num_threads();
  set_num_threads(1);
  const Plan alone = lattice.plan();
  set_num_threads(3);
  EXPECT_EQ(lattice.plan(), alone);
  set_num_threads(before);
  // Site by site takes 4^12 for each of the 64 inner ones, and a search this short comes near.
  EXPECT_LT(alone.log10_flops, std::log10(2 * 64 * std::pow(4, 12)));
}

TEST(Plan, SlicesUntilThePeakFits) {
  const Lattice lattice(8);
  const Plan whole = lattice.plan();
  const auto limit = static_cast<std::int64_t>(whole.largest_intermediate / 8);
  const Plan sliced = lattice.plan({.memory_limit = limit});
  EXPECT_TRUE(whole.sliced_labels.empty());
  EXPECT_FALSE(sliced.sliced_labels.empty());
  EXPECT_LE(sliced.peak_elements, limit);
  EXPECT_LT(sliced.log10_flops, whole.log10_flops + 1.5);
  EXPECT_EQ(Plan::from_json(sliced.to_json()), sliced);
  EXPECT_FAILS(ValueError, "no slicing meets a memory limit of 1",
               Lattice(2).plan({.memory_limit = 1}));
}

TEST(Plan, WhatItsProgressCallbackThrowsEndsASearch) {
  const auto stop = [](const Progress& now) {
    throw std::range_error(std::to_string(now.log10_flops));
  };
  EXPECT_THROW(Lattice(10).plan({.seconds = 1000, .progress = stop}), std::range_error);
}

TEST(Plan, OneSavedInVersion1Opens) {
  const Plan plan = Plan::from_json(
      R"({"version":1,"path":[[1,2],[0,1]],"sliced_labels":[106],"slice_extents":[2],"log10_flops":1.5,)"
      R"("largest_intermediate":2.0,"peak_elements":4.0,"slices":2.0})");
  EXPECT_EQ(plan, (Plan{{{1, 2}, {0, 1}}, {'j'}, {2}, 1.5, 2, 4, 2}));
  const Tensor x = reshape(arange(9, "cpu"), {3, 3});
  EXPECT_HOLDS(einsum("ij,jk,k", {x, x, x[0]}, {.plan = plan}), {60, 186, 312});
}

TEST(Plan, BadInputIsRefused) {
  EXPECT_FAILS(ValueError, "label 1 has no extent", einsum_path({{0, 1}}, {}, {{0, 2}}));
  EXPECT_FAILS(ValueError, "label 0 twice", einsum_path({{0}}, {0, 0}, {{0, 2}}));
  EXPECT_FAILS(ValueError, "no operands", einsum_path({}, {}, {}));
  EXPECT_FAILS(ValueError, "cannot search for nan", einsum_path({{}}, {}, {}, {.seconds = kNan}));
  EXPECT_FAILS(ParseError, "plan: parse error at line 1", Plan::from_json("{"));
  EXPECT_FAILS(ParseError, "a list named 'path'", Plan::from_json("[]"));
  EXPECT_FAILS(ParseError, "only whole numbers", Plan::from_json(R"({"path": [[0.5, 1]]})"));
  EXPECT_FAILS(ParseError, "version 2", Plan::from_json(R"({"version": 2, "path": []})"));
}

TEST(SavedPlans, AFigureThatIsNoNumberIsRefusedByName) {
  EXPECT_FAILS(ParseError, "'slices' must be a number, not null",
               Plan::from_json(R"({"path": [], "slices": null})"));
  EXPECT_FAILS(ParseError, "version 1.5 is not",
               Plan::from_json(R"({"path": [], "version": 1.5})"));
}

}  // namespace
}  // namespace plait::test

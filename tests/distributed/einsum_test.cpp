#include <cmath>

#include "distributed/ranks.h"

namespace plait::test {
namespace {

PLAIT_SUITE_ON(SharedEinsum, RankTest, "cpu", "cuda");

/// A closed square lattice, whose bonds have this extent.
std::vector<Labelled> lattice(int side, std::int64_t extent) {
  std::vector<Labelled> sites;
  for (int site = 0; site < side * side; ++site) {
    Labels labels;
    if (site % side < side - 1) labels.push_back(2L * site);
    if (site % side > 0) labels.push_back(2L * (site - 1));
    if (site / side < side - 1) labels.push_back(2 * site + 1);
    if (site / side > 0) labels.push_back(2 * (site - side) + 1);
    const Shape shape = Shape::filled(static_cast<int>(labels.size()), extent);
    sites.push_back({(1 + drawn(site, shape) / 2) / static_cast<double>(extent * extent), labels});
  }
  return sites;
}

TEST_P(SharedEinsum, ASlicedContractionMatchesTheWholeOne) {
  const Tensors xs{drawn(1, {7, 9}), drawn(2, {9, 10, 5}), drawn(3, {10, 11}), drawn(4, {11, 5})};
  for (const char* equation : {"ij,jkb,kl,lb->bi", "ij,jkb,kl,lb->", "ij,jkb,kl,lb->ikl"}) {
    const Tensor whole = einsum(equation, xs);
    EXPECT_TRUE(close(distributed::einsum(group, equation, xs), whole)) << equation;
    EXPECT_TRUE(close(distributed::einsum(group, equation, xs, {{.memory_limit = 150}}), whole));
  }
}

TEST_P(SharedEinsum, EachSliceIsRunOnceAndTheRanksHaveEvenShares) {
  const Tensors xs{drawn(1, {6, 48}), drawn(2, {48, 6})};
  int own = 0;
  const EinsumOptions options{{.progress = [&](const Progress&) { ++own; }},
                              Plan{.path = {{0, 1}}, .sliced_labels = {'j'}, .slice_extents = {4}}};
  EXPECT_TRUE(close(distributed::einsum(group, "ij,jk", xs, options), matmul(xs[0], xs[1])));
  EXPECT_EQ(own, 12 / size);

  // With no reason of memory to slice, there is still a slice for each.
  own = 0;
  distributed::einsum(group, "ij,jk", xs, {options.search});
  EXPECT_EQ(own, size > 1 ? 1 : 0);
}

TEST_P(SharedEinsum, TheRanksEndTheirSearchWithOneOrder) {
  const std::vector<Labelled> sites = lattice(on_host() ? 6 : 4, 3);
  const Tensor whole = einsum(sites);
  double flops = 0;
  int rounds = 0;
  const auto watch = [&](const Progress& now) {
    if (now.stage == Progress::Stage::searching) ++rounds;
    if (now.stage == Progress::Stage::contracting) flops = now.log10_flops;
  };
  const Tensor shared = distributed::einsum(
      group, sites, {}, {{.seconds = 0.05, .memory_limit = 3000, .progress = watch}});
  EXPECT_TRUE(close(shared / whole, ones({})));
  EXPECT_GT(rounds, 0);
  EXPECT_HOLDS(group.broadcast(full({}, rounds)), rounds);
  // A rank may be left without a slice.
  const double first = group.broadcast(full({}, flops, float64)).item();
  EXPECT_TRUE(flops == first || flops == 0);
}

TEST_P(SharedEinsum, TakesTheOperandsOfRankZero) {
  EXPECT_HOLDS(distributed::einsum(group, "i,i", {full({12}, rank + 2), full({12}, 3)}), 72);
}

TEST_P(SharedEinsum, TakesWhatCannotBeShared) {
  const Tensor x = counting({2, 2});
  EXPECT_HOLDS(distributed::einsum(group, "ij->ji", {x}), {{0, 2}, {1, 3}});
  EXPECT_HOLDS(distributed::einsum(group, "ii", {x}), 3);
  EXPECT_HOLDS(distributed::einsum(group, ",", {full({}, 2), full({}, 3)}), 6);
  EXPECT_HOLDS(distributed::einsum(group, "ij,jk", {zeros({1, 0}), zeros({0, 2})}), {{0, 0}});
  for (const DType dtype : {bool_, int8, float16, complex64}) {
    const Tensor y = astype(x, dtype);
    EXPECT_TRUE(same(distributed::einsum(group, "ij,jk", {y, y}), matmul(y, y))) << dtype;
  }
}

TEST_P(SharedEinsum, GivesEveryRankTheWholeGradients) {
  // With an extent of one, some ranks get no slice.
  for (const std::int64_t extent : {1, 5}) {
    const Tensors xs{drawn(1, {extent, 2}), drawn(2, {2, extent}), drawn(3, {extent})};
    const Tensors shared = grad(
        [&](const Tensors& ys) { return sum(sin(distributed::einsum(group, "ij,jk,k", ys))); })(xs);
    const Tensors whole =
        grad([](const Tensors& ys) { return sum(sin(einsum("ij,jk,k", ys))); })(xs);
    for (std::size_t i = 0; i < xs.size(); ++i) EXPECT_TRUE(close(shared[i], whole[i])) << i;
  }
}

}  // namespace
}  // namespace plait::test

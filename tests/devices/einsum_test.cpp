#include <algorithm>
#include <complex>
#include <map>
#include <random>

#include "support/device_test.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Einsum, DeviceTest);
PLAIT_DEVICE_SUITE(EinsumCost, FusedTest);

using Sizes = std::map<char, std::int64_t>;

Shape shape_of(std::string_view labels, const Sizes& sizes) {
  Shape shape;
  for (const char label : labels) shape.push_back(sizes.at(label));
  return shape;
}

/// Small whole numbers, whose products sum exactly in any order.
Tensor digits(const Shape& shape, DType dtype = float32) {
  static random::Generator generator(7);
  return astype(generator.integers(shape, -1, 3, "cpu"), dtype).to(default_device());
}

/// By one loop over every combination of the labels.
std::vector<double> by_loops(const std::vector<std::string>& terms, const Sizes& sizes,
                             const std::vector<Tensor>& operands) {
  std::vector<std::vector<double>> values;
  values.reserve(operands.size());
  for (const Tensor& x : operands) values.push_back(real(x.to("cpu")).to_vector<double>());
  std::array<std::int64_t, 128> at{};
  std::array<std::int64_t, 128> extents{};
  std::string labels;
  for (const auto& [label, size] : sizes) {
    extents[label] = size;
    if (std::ranges::any_of(
            terms, [&](const std::string& term) { return term.find(label) != std::string::npos; }))
      labels += label;
  }
  const auto position = [&](const std::string& term) {
    std::int64_t flat = 0;
    for (const char label : term) flat = flat * extents[label] + at[label];
    return flat;
  };
  std::vector<double> sums(zeros(shape_of(terms.back(), sizes), "cpu").size());
  const auto advances = [&](char label) {
    return (at[label] = (at[label] + 1) % extents[label]) > 0;
  };
  do {
    double product = 1;
    for (std::size_t i = 0; i < values.size(); ++i) product *= values[i][position(terms[i])];
    sums[position(terms.back())] += product;
  } while (std::ranges::any_of(labels, advances));
  return sums;
}

/// The last term is the output.
testing::AssertionResult contracts(const std::vector<std::string>& terms, const Sizes& sizes,
                                   DType dtype = float32, const EinsumOptions& options = {}) {
  std::string equation;
  std::vector<Tensor> operands;
  for (const std::string& term : std::span(terms).first(terms.size() - 1)) {
    equation += (operands.empty() ? "" : ",") + term;
    operands.push_back(digits(shape_of(term, sizes), dtype));
  }
  equation += "->" + terms.back();
  const Tensor result = einsum(equation, operands, options);
  if (result.shape() != shape_of(terms.back(), sizes) || result.dtype() != dtype) {
    return testing::AssertionFailure() << equation << " gives " << result.dtype() << result.shape();
  }
  return near(real(result), by_loops(terms, sizes, operands), 0)
         << " of " << equation << " in " << dtype;
}

TEST_P(Einsum, FollowsNumPysLanguage) {
  const Tensor x = counting({2, 3});
  EXPECT_HOLDS(einsum("ba", x), {{0, 3}, {1, 4}, {2, 5}});
  EXPECT_HOLDS(einsum("aZ", x), {{0, 3}, {1, 4}, {2, 5}});
  EXPECT_HOLDS(einsum(" α β , β -> α ", x, arange(3)), {5, 14});
  EXPECT_HOLDS(einsum("...i,...i", x[{Slice(), newaxis}], x), {{5, 14}, {14, 50}});
  EXPECT_HOLDS(einsum("ij,ij->j", x, counting({2, 1})), {3, 4, 5});
  EXPECT_HOLDS(einsum("ii", counting({3, 3})), 12);
  EXPECT_HOLDS(einsum(",i,->i", full({}, 2), arange(2), full({}, 3)), {0, 6});
  EXPECT_HOLDS(einsum("ij,jk", zeros({2, 0}), zeros({0, 1})), {{0}, {0}});
  EXPECT_EQ(einsum("ij,j", zeros({0, 2}), zeros({2})).shape(), Shape{0});
  EXPECT_HOLDS(einsum({{x, {7, 900}}, {arange(3), {900}}}), {5, 14});
  EXPECT_HOLDS(einsum({{x, {ellipsis_label, 0}}}, Labels{ellipsis_label}), {3, 12});
}

TEST_P(Einsum, KeepsTheOperandsDType) {
  EXPECT_TRUE(same(einsum("i->", full({3}, 100, int8)), full({}, 44, int8)));
  EXPECT_TRUE(same(einsum("ij,j", eye(2, bool_), asarray({false, true})), asarray({false, true})));
  EXPECT_TRUE(
      same(einsum("i,i", ones({6000}, float16), ones({6000}, int8)), full({}, 6000, float16)));
  EXPECT_HOLDS(einsum("i,i", asarray({1i, 2.0 + 0i}), asarray({1i, 3i})), -1.0 + 6i);
}

TEST_P(Einsum, RandomEquationsMatchPlainLoops) {
  constexpr std::array kDTypes{float32, int32, float64, complex64, int64};
  for (unsigned seed = 0; seed < (on_host() ? 500 : 20); ++seed) {
    std::mt19937 random(seed);
    Sizes sizes;
    for (const char label : std::string("abcdef")) sizes[label] = 1 + random() % 6;
    std::vector<std::string> terms(1 + random() % 5);
    std::string output;
    for (std::string& term : terms) {
      for (unsigned rank = random() % 5; rank > 0; --rank) {
        term += static_cast<char>('a' + random() % 6);
        if (random() % 3 == 0 && output.find(term.back()) == std::string::npos) {
          output.insert(random() % (output.size() + 1), 1, term.back());
        }
      }
    }
    terms.push_back(output);
    const EinsumOptions options{{.memory_limit = seed % 3 == 0 && on_host() ? 12 : 1 << 30}};
    ASSERT_TRUE(contracts(terms, sizes, kDTypes[seed % kDTypes.size()], options))
        << "seed " << seed;
  }
}

TEST_P(Einsum, AStepMayHaveItsAxesInAnyOrder) {
  constexpr std::array<std::int64_t, 8> kExtents{2, 3, 4, 5, 8, 12, 20, 32};
  for (unsigned seed = 0; seed < (on_host() ? 120 : 10); ++seed) {
    std::mt19937 random(seed);
    Sizes sizes;
    std::int64_t work = 0;
    while (work < 20'000 || work > 1'500'000) {
      work = 1;
      for (const char label : std::string("zmMnNkK")) {
        work *= sizes[label] =
            label == 'z' && seed % 4 != 0 ? 1 : kExtents[random() % kExtents.size()];
      }
    }
    std::vector<std::string> terms{"zmMkK", "znNkK", "zmMnN"};
    for (std::string& term : terms) {
      for (std::size_t i = 1; i < term.size(); ++i) std::swap(term[i], term[random() % (i + 1)]);
    }
    ASSERT_TRUE(
        contracts(terms, sizes, std::array{float32, float64, float32, complex64, int16}[seed % 5]))
        << "seed " << seed;
  }
}

TEST_P(Einsum, LargeStepsWhoseBatchIsInnermost) {
  const Tensor a = digits({96, 80, 24});
  const Tensor b = digits({72, 80, 24});
  const Tensor plain = matmul(contiguous(moveaxis(a, 2, 0)), contiguous(b.T()));
  EXPECT_TRUE(same(einsum("ikc,jkc->ijc", a, b), moveaxis(plain, 0, 2)));
}

TEST_P(Einsum, ThousandsOfOperands) {
  const Tensor shear = asarray({{1, 1}, {0, 1}}, int32);
  std::vector<Labelled> chain;
  chain.reserve(3000);
  for (std::int64_t i = 0; i < 3000; ++i) chain.push_back({shear, {i, i + 1}});
  EXPECT_HOLDS(einsum(chain), {{1, 3000}, {0, 1}});
}

TEST_P(Einsum, MistakesAreNamed) {
  const Tensor x = zeros({2, 3});
  EXPECT_FAILS(ParseError, "a label must be a letter\n  αb,b1\n      ^", einsum("αb,b1", x, x));
  EXPECT_FAILS(ParseError, "an ellipsis is three dots", einsum("..a", x));
  EXPECT_FAILS(ParseError, "only one ellipsis", einsum("...a...", x));
  EXPECT_FAILS(ParseError, "an arrow is written ->", einsum("ab-a", x));
  EXPECT_FAILS(ParseError, "a label must be a letter", einsum("ab→a", x));
  EXPECT_FAILS(ParseError, "no operand has this label", einsum("ab->c", x));
  EXPECT_FAILS(ParseError, "in the output already", einsum("ab->aa", x));
  EXPECT_FAILS(ParseError, "not UTF-8, at byte 1", einsum("a\xce", x));
  EXPECT_FAILS(ValueError, "has 2 operands, but there are 1", einsum("ab,bc", x));
  EXPECT_FAILS(ShapeError, "operand 0 has shape (2, 3), but 1 label", einsum("a", x));
  EXPECT_FAILS(ShapeError, "label 'β' has extent 3 in operand 0, and 2 in operand 1",
               einsum("aβ,βc", x, x));
  EXPECT_FAILS(ShapeError, "label 'a' has extents 2 and 3 in operand 0", einsum("aa", x));
  EXPECT_FAILS(ShapeError, "the ellipsis has extent 2 in operand 0, and 3",
               einsum("...,...", x, x.T()));
  EXPECT_FAILS(ShapeError, "the output needs one too", einsum("...a->a", x));
  EXPECT_FAILS(ValueError, "label -2 is negative", einsum({{x, {-2, 0}}}));
  EXPECT_FAILS(ValueError, "no operand has the output's label 5", einsum({{x, {1, 0}}}, Labels{5}));
  EXPECT_FAILS(ValueError, "step (2, 0) does not fit",
               einsum("ab,ab", {x, x}, {.plan = Plan{{{0, 2}}}}));
}

TEST_P(Einsum, AHopelessNetworkIsRefusedWithItsCost) {
  // Each of twelve tensors shares a label with each other.
  std::vector<Labelled> clique(12, {ones(Shape::filled(11, 4)), {}});
  for (int i = 0; i < 12; ++i) {
    for (int j = 0; j < 12; ++j) {
      if (i != j) clique[i].labels.push_back(std::min(i, j) * 12 + std::max(i, j));
    }
  }
  EXPECT_FAILS(ValueError, "the best order found takes 10^2", einsum(clique));
}

TEST_P(Einsum, ItsKin) {
  const Tensor x = counting({2, 3});
  EXPECT_HOLDS(dot(x, arange(3)), {5, 14});
  EXPECT_HOLDS(dot(arange(2), counting({2, 2, 1})), {{1}, {3}});
  EXPECT_HOLDS(dot(full({}, 2), arange(2)), {0, 2});
  EXPECT_HOLDS(outer(x[0], counting({2, 1})), {{0, 0}, {0, 1}, {0, 2}});
  EXPECT_HOLDS(kron(asarray({1, 10}), x), {{0, 1, 2, 0, 10, 20}, {3, 4, 5, 30, 40, 50}});
  EXPECT_HOLDS(trace(x, 1), 6);
  EXPECT_FAILS(ShapeError, "dot: cannot multiply (2, 3) by (2, 3): 3 and 2 differ", dot(x, x));
}

TEST_P(EinsumCost, ViewsAreFreeAndProductsWithNothingToSumFuse) {
  const Tensor x = sample({30, 30});
  const Tensor v = sample({30});
  EXPECT_EQ(cost_of([&] { eval(einsum("ij->ji", x), einsum("ii->i", x)); }).kernels_launched, 0);
  const Stats cost = cost_of([&] { eval(exp(einsum("i,j->ji", v, v) + x)); });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.host_transfers, 0);
}

TEST_P(EinsumCost, AStepNeedsNoMemoryButItsResult) {
  const Tensor a = sample({12, 16, 20});
  const Tensor b = sample({16, 8, 10});
  const Stats cost = cost_of([&] { eval(einsum("akb,kcd->dbca", a, b)); });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.peak_bytes, 12 * 20 * 8 * 10 * 4);
}

TEST_P(EinsumCost, SlicesGiveTheSameResultWithinTheLimit) {
  const Sizes sizes{{'a', 21}, {'b', 22}, {'c', 23}, {'d', 24}, {'e', 25}, {'f', 26}, {'o', 3}};
  std::vector<Tensor> operands;
  for (const char* term : {"abc", "adeo", "bdf", "cef"})
    operands.push_back(digits(shape_of(term, sizes), float64));
  const auto run = [&](const SearchOptions& search) {
    return einsum("abc,adeo,bdf,cef->o", operands, {search});
  };
  Tensor whole;
  const std::int64_t limit = cost_of([&] { eval(whole = run({})); }).peak_bytes / 8 / 16;

  Tensor sliced;
  double done = 0;
  const Stats cost = cost_of([&] {
    sliced =
        run({.memory_limit = limit, .progress = [&](const Progress& now) { done = now.done; }});
  });
  EXPECT_TRUE(same(sliced, whole));
  EXPECT_LE(cost.peak_bytes, (limit + 3) * 8);
  EXPECT_EQ(done, 1);
}

}  // namespace
}  // namespace plait::test

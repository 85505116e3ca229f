#include <gtest/gtest.h>
#include <plait/plait.h>

#include "support/expect.h"

namespace plait::test {
namespace {

Tensor value_of(std::string_view expression) {
  return evaluate_expression(expression, {{"x", asarray({{1, 2, 3}, {4, 5, 6}}, "cpu")}});
}

TEST(Expression, OperatorsBindAsInPython) {
  EXPECT_HOLDS(value_of("1 + 2 * 3 - -2 ** 2"), 11);
  EXPECT_HOLDS(value_of("2 ** 3 ** 2 + 2 ** -1"), 512.5);
  EXPECT_HOLDS(value_of("-7 // 2 * 10 + -7 % 2"), -39);
  EXPECT_HOLDS(value_of("1 | 6 & 3 << 1 ^ 0x10"), 23);
  EXPECT_HOLDS(value_of("2 < x <= 4"), {{0, 0, 1}, {1, 0, 0}});
  EXPECT_HOLDS(value_of("x @ x.T * 2"), {{28, 64}, {64, 154}});
}

TEST(Expression, Subscripts) {
  EXPECT_HOLDS(value_of("x[-1, ::-2]"), {6, 4});
  EXPECT_HOLDS(value_of("x[..., None, 1]"), {{2}, {5}});
  EXPECT_HOLDS(value_of("x[[1, 0], argmax(x, axis=1)]"), {6, 3});
  EXPECT_HOLDS(value_of("x[0, :x.shape[1] - 1]"), {1, 2});
}

TEST(Expression, CallsTakeKeywordsAndMayBeMethods) {
  EXPECT_HOLDS(value_of("sum(x, axis=(0,), keepdims=True)[0]"), {5, 7, 9});
  EXPECT_HOLDS(value_of("x.reshape(3, 2).max(1)"), {2, 4, 6});
  EXPECT_HOLDS(value_of("concat([x[0], pad(x[1, :1], (1, 0), mode='edge')])"), {1, 2, 3, 4, 4});
  EXPECT_HOLDS(value_of("clip(x[0], max=2)"), {1, 2, 2});
  EXPECT_EQ(value_of("x.astype(float16) * sqrt(2 / pi)").dtype(), float16);
}

TEST(Expression, TheTablesFunctionsHavePythonsParameters) {
  EXPECT_HOLDS(value_of("sort(-x, axis=None, descending=True)[:4]"), {-1, -2, -3, -4});
  EXPECT_HOLDS(value_of("softmax(x * 0)[:, 0] * 3"), {1, 1});
  EXPECT_HOLDS(value_of("softmax(x[:, :2] * 0, None)[0]"), {0.25, 0.25});
  EXPECT_HOLDS(value_of("bincount(x[0], weights=[0.5, 1, 2], minlength=5)"), {0., 0.5, 1., 2., 0.});
  EXPECT_HOLDS(value_of("searchsorted(-x[0], -2, 'right', sorter=[2, 1, 0])"), 2);
  EXPECT_HOLDS(value_of("isclose(x[0], 2.25, atol=0.5)"), {0, 1, 0});
  EXPECT_HOLDS(value_of("var(x, 1, ddof=1) + xlogy(0, 0) + gammaln(2)"), {1, 1});
  EXPECT_EQ(value_of("sum([0.1, 0.2], dtype=float64)").item(), 0.1 + 0.2);
  EXPECT_FAILS(ValueError, "side: 'up' is not one of", value_of("searchsorted(x[0], 2, 'up')"));
  EXPECT_FAILS(ParseError, "needs 'other'", value_of("dot(x)"));
}

TEST(Expression, AMistakeIsPointedAt) {
  EXPECT_FAILS(ParseError, "not '*'\n  x + * 2\n      ^", value_of("x + * 2"));
  EXPECT_FAILS(ParseError, "named 'why'; there are x\n  1 + why\n      ^^^", value_of("1 + why"));
  EXPECT_FAILS(ShapeError, "3 and 2 differ\n  x @ x\n    ^", value_of("x @ x"));
  EXPECT_FAILS(IndexError, "index 2 is out of range", value_of("x[2]"));
  EXPECT_FAILS(ParseError, "no function named 'smax'", value_of("smax(x)"));
  EXPECT_FAILS(ParseError, "has no parameter 'dim'", value_of("sum(x, dim=0)"));
  EXPECT_FAILS(ParseError, "the expression ends", value_of("exp(x"));
  EXPECT_FAILS(ParseError, "'1x' is not a number", value_of("1x"));
  EXPECT_FAILS(ParseError, "use &, |, ~ or where()", value_of("x > 1 and x < 3"));
  EXPECT_FAILS(ParseError, "nested more than", value_of(std::string(100'000, '(')));
}

}  // namespace
}  // namespace plait::test

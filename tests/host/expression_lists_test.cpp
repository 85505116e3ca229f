// The numbers in an expression's lists are weak.
#include <gtest/gtest.h>
#include <plait/plait.h>

#include "support/expect.h"

namespace plait::test {
namespace {

Tensor value_of(std::string_view expression) {
  return evaluate_expression(expression, {{"x", asarray({0.1, 0.2}, {float64, "cpu"})},
                                          {"t", asarray({16777216, 16777217}, "cpu")},
                                          {"b", asarray({1, 255}, {uint8, "cpu"})}});
}

TEST(ExpressionLists, KeepTheirDigitsBesideFloat64) {
  for (const char* truth :
       {"x == [0.1, 0.2]", "[0.1, 0.2] - x == 0", "isin(x, [0.1, 0.2])",
        "searchsorted(x, [0.1, 0.2]) == [0, 1]", "concat([x, [0.3]])[2] == 0.3",
        "where([0, 0], x, [0.1, 0.2]) == x", "clip(x, [0.3, 0.3]) == 0.3",
        "x[:1] @ [0.3] == 0.1 * 0.3", "einsum('i,i', x[:1], [0.3]) == 0.1 * 0.3",
        "interp(x, [0.1, 0.2], [0.3, 0.7]) == [0.3, 0.7]", "sum([0.1], dtype=float64) == x[0]"}) {
    EXPECT_TRUE(all(value_of(truth)).item<bool>()) << truth;
  }
}

TEST(ExpressionLists, AreExactWhereTheResultIs) {
  EXPECT_HOLDS(value_of("t == [16777217.0]"), {0, 1});
  EXPECT_HOLDS(value_of("b < [300, -1]"), {1, 0});
  EXPECT_HOLDS(value_of("argmax([0.1, 0.100000000001])"), 1);
}

TEST(ExpressionLists, TakeTheDTypeOfIntegersAndMustFitIt) {
  EXPECT_EQ(value_of("b - [1, 1]").dtype(), uint8);
  EXPECT_HOLDS(value_of("b / [2, 510]"), {0.5, 0.5});
  EXPECT_FAILS(OverflowError, "300 does not fit uint8", value_of("b + [300]"));
}

}  // namespace
}  // namespace plait::test

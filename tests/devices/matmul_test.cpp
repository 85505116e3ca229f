#include <complex>

#include "ops/products.h"
#include "support/device_test.h"
#include "support/reference.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;

PLAIT_DEVICE_SUITE(Matmul, DeviceTest);

/// Small whole numbers, whose products sum exactly in any order.
Tensor digits(const Shape& shape, DType dtype) {
  static random::Generator generator(5);
  const Tensor x = astype(generator.integers(shape, -2, 3, "cpu"), dtype).to(default_device());
  eval(x);
  return x;
}

/// The product of two stacks of matrices, by three loops.
testing::AssertionResult multiplies(const Tensor& a, const Tensor& b) {
  const Tensor product = matmul(a, b);
  const auto array = [](const Tensor& x) {
    return Array{{x.shape().begin(), x.shape().end()}, x.to_vector<double>()};
  };
  const Array left = array(a);
  const Array right = array(b);
  const Array expected = tabulate(array(product).shape, [&](Point at) {
    const std::int64_t column = std::exchange(at.back(), 0);
    const std::size_t row_start = left.position(at);
    at.end()[-2] = 0;
    const std::size_t column_start = right.position(at) + column;
    double total = 0;
    for (std::int64_t k = 0; k < left.shape.back(); ++k) {
      total += left.values[row_start + k] * right.values[column_start + k * right.shape.back()];
    }
    return total;
  });
  return near(product, expected.values, 0) << " of " << a.shape() << " @ " << b.shape();
}

TEST_P(Matmul, ShapesOnBothSidesOfEveryBlock) {
  for (const Shape& s : std::vector<Shape>{{1, 1, 1},
                                           {2, 3, 4},
                                           {1, 300, 70},
                                           {70, 300, 1},
                                           {6, 16, 16},
                                           {65, 1, 33},
                                           {7, 900, 17},
                                           {131, 67, 259},
                                           {300, 520, 90},
                                           {3, 40, 5000}}) {
    for (const DType dtype : {float32, float64, int32}) {
      EXPECT_TRUE(multiplies(digits({s[0], s[1]}, dtype), digits({s[1], s[2]}, dtype)));
    }
  }
}

TEST_P(Matmul, EveryRealDType) {
  for (const DType dtype : {int8, int16, int64, float16, bfloat16}) {
    EXPECT_TRUE(multiplies(digits({20, 24}, dtype), digits({24, 40}, dtype))) << dtype;
    EXPECT_TRUE(multiplies(digits({2, 24}, dtype), digits({24, 1}, dtype))) << dtype;
  }
  EXPECT_HOLDS(matmul(ones({9, 256}, bool_), ones({256, 9}, bool_))[{0, 0}], true);
  EXPECT_HOLDS(matmul(ones({9, 6000}, float16), ones({6000, 9}, float16))[{8, 8}], 6000);
  EXPECT_HOLDS(matmul(full({9, 9}, 200, uint8), ones({9, 9}, uint8))[{0, 0}], 1800 % 256);
}

TEST_P(Matmul, EitherOperandMayLieEitherWayRound) {
  const auto turned = [](const Tensor& x) { return contiguous(x.T()).T(); };
  for (const DType dtype : {float32, float16, bfloat16}) {
    // Whole packs in every row, and then none.
    const Shape whole =
        is_imitated() && dtype != float32 ? Shape{136, 16, 72} : Shape{264, 40, 272};
    for (const Shape& s : {whole, Shape{67, 35, 45}}) {
      const Tensor a = digits({s[0], s[1]}, dtype);
      const Tensor b = digits({s[1], s[2]}, dtype);
      EXPECT_TRUE(multiplies(a, b)) << dtype;
      EXPECT_TRUE(multiplies(turned(a), turned(b))) << dtype;
    }
  }
}

TEST_P(Matmul, AFewRowsTimesRowsOfWeights) {
  for (const auto& [rows, terms, dtype] :
       {std::tuple(1, 2056, float32), {3, 260, float16}, {1, 520, bfloat16}}) {
    const Tensor weights = digits({2, 1027, terms}, dtype);
    const Tensor x = digits({2, rows, terms}, dtype);
    EXPECT_TRUE(multiplies(x, matrix_transpose(weights))) << dtype;
    EXPECT_TRUE(multiplies(weights, matrix_transpose(x))) << dtype;
    // The second formula is too costly to repeat for each tile.
    EXPECT_TRUE(multiplies(-x, matrix_transpose(abs(weights)))) << dtype;
    EXPECT_TRUE(multiplies(round(tanh(x)), matrix_transpose(weights))) << dtype;
  }
}

TEST_P(Matmul, SixteenBitFloatsCanGiveTheirSumsUnrounded) {
  const Shape whole = is_imitated() ? Shape{40, 400, 16} : Shape{136, 400, 72};
  for (const DType dtype : {float16, bfloat16}) {
    // A vector, whole tiles, ragged ones, and a sum that is shared out.
    for (const Shape& s : {Shape{1, 300, 9}, whole, {67, 350, 45}, {16, 5000, 16}}) {
      const Tensor a = abs(digits({2, s[0], s[1]}, dtype));
      const Tensor b = abs(digits({s[2], s[1]}, dtype)).T();
      EXPECT_TRUE(same(scores_matmul(a, b), matmul(astype(a, float32), astype(b, float32))))
          << dtype << s;
    }
  }
}

TEST_P(Matmul, ALongSumIsSharedOutAndKeepsItsDigits) {
  for (const DType dtype : {int8, int64, float16, float64}) {
    EXPECT_TRUE(multiplies(eye(9, 1100, 70, dtype) + eye(9, 1100, 1090, dtype),
                           digits({2, 1100, 12}, dtype)))
        << dtype;
  }
  EXPECT_HOLDS(matmul(full({8, 3000}, 1i), full({3000, 8}, 2.0 + 1i))[{7, 7}], -3000.0 + 6000i);
  const Tensor tenths = full({8, 1'000'000}, 0.1);
  EXPECT_TRUE(near(matmul(tenths, ones({1'000'000, 8}))[{3, 3}], {1e5}, 1e-4));
}

TEST_P(Matmul, ComplexNumbers) {
  for (const DType part : {float32, float64}) {
    const Tensor a = digits({19, 40}, part);
    const Tensor b = digits({19, 40}, part);
    const Tensor c = digits({40, 70}, part);
    const Tensor d = digits({40, 70}, part);
    const Tensor product = matmul(a + b * 1i, flip(flip(c + d * 1i)));
    EXPECT_TRUE(near(real(product), (matmul(a, c) - matmul(b, d)).to_vector<double>(), 0));
    EXPECT_TRUE(near(imag(product), (matmul(a, d) + matmul(b, c)).to_vector<double>(), 0));
  }
  EXPECT_HOLDS(matmul(asarray({1i, 2.0 + 0i}), asarray({1i, 3i})), -1.0 + 6i);
}

TEST_P(Matmul, BatchesBroadcast) {
  EXPECT_TRUE(multiplies(digits({5, 20, 30}, float32), digits({30, 17}, float32)));
  EXPECT_TRUE(multiplies(digits({20, 30}, float32), digits({3, 30, 17}, float32)));
  EXPECT_TRUE(multiplies(digits({3, 1, 20, 30}, float64), digits({4, 30, 17}, float64)));
  EXPECT_TRUE(multiplies(digits({700, 3, 3}, float32), digits({700, 3, 2}, float32)));
}

TEST_P(Matmul, ReadsViewsWithoutCopyingThem) {
  const Tensor x = digits({80, 80}, float32);
  for (const Tensor& view :
       {x[{Slice(1, 41), Slice(3, 43)}].T(), flip(x)[{Slice(0, 40), Slice(40, 80)}],
        x[{Slice({}, {}, 2), Slice({}, {}, 2)}], broadcast_to(x[{0, Slice(0, 40)}], {40, 40})}) {
    const Stats cost = cost_of([&] { eval(matmul(view, view)); });
    EXPECT_EQ(cost.kernels_launched, 1);
    EXPECT_EQ(cost.bytes_written, 40 * 40 * 4);
    EXPECT_TRUE(multiplies(view, view));
  }
}

TEST_P(Matmul, Float32KeepsAllItsDigits) {
  const Tensor a = full({128, 128}, 1 + 0x1p-20);
  EXPECT_EQ(min(matmul(a, eye(128))).item(), 1 + 0x1p-20);
}

TEST_P(Matmul, VectorsAndEmpties) {
  const Tensor m = counting({2, 3});
  EXPECT_HOLDS(matmul(m, arange(3)), {5, 14});
  EXPECT_HOLDS(matmul(arange(2), m), {3, 4, 5});
  EXPECT_HOLDS(matmul(arange(3), arange(3)), 5);
  EXPECT_HOLDS(matmul(zeros({2, 0}), zeros({0, 1})), {{0}, {0}});
  EXPECT_EQ(matmul(zeros({0, 3}), zeros({3, 2})).shape(), (Shape{0, 2}));
}

TEST_P(Matmul, RefusesShapesThatDoNotFit) {
  EXPECT_FAILS(ShapeError, "matmul: cannot multiply (32, 784) by (128, 10): 784 and 128 differ",
               matmul(zeros({32, 784}), zeros({128, 10})));
  EXPECT_FAILS(ShapeError, "do not broadcast", matmul(zeros({2, 1, 1}), zeros({3, 1, 1})));
  EXPECT_FAILS(ShapeError, "0-d", matmul(zeros({}), zeros({1})));
}

}  // namespace
}  // namespace plait::test

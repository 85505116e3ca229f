// tests/python/test_linalg.py compares every function with NumPy's.
#include <complex>

#include "support/device_test.h"
#include "support/differences.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;
using linalg::Basis;
using linalg::LinAlgError;

PLAIT_DEVICE_SUITE(LinearAlgebra, DeviceTest);
// Derivatives are tensor code, the same on every device, and slow to compile on an imitated one.
PLAIT_SUITE_ON(Factorisations, DeviceTest, "cpu", "cuda");

Tensor drawn(const Shape& shape, DType dtype) {
  random::Generator generator(3);
  const Tensor x = generator.normal(shape, float64);
  return is_complex(dtype) ? x + generator.normal(shape, float64) * 1i : x;
}

Tensor adjoint(const Tensor& x) { return conj(matrix_transpose(x)); }
Tensor flat(const Tensor& x) { return reshape(x, {-1}); }
Tensor sizes(const Tensor& x) { return flat(real(x * conj(x))); }

TEST_P(LinearAlgebra, SmallSystemsExchangeRows) {
  const Tensor a = asarray({{0, 2, 0}, {0, 0, 4}, {-1, 1, 0}}, float32);
  EXPECT_TRUE(near(linalg::solve(a, asarray({2, 8, -2})), {3, 1, 2}));
  EXPECT_TRUE(near(linalg::det(stack({a, flip(a, 0), a * 0, a + 1})), {-8, 8, 0, -10}, 1e-5));
}

TEST_P(LinearAlgebra, BadMatricesAreNamed) {
  Tensor batch = broadcast_to(eye(2), {2, 3, 2, 2});
  batch.at(1, 2) = asarray({{3, 7}, {3, 7}});
  EXPECT_FAILS(LinAlgError, "inv: the matrix at (1, 2) of the batch is singular",
               linalg::inv(batch));
  batch.at(0, 1, 0, 0) = kInf;
  EXPECT_FAILS(LinAlgError, "(0, 1) of the batch has an infinity", linalg::solve(batch, ones({2})));
}

TEST_P(LinearAlgebra, BadShapesAreRefused) {
  EXPECT_FAILS(ShapeError, "det: shape (2, 3) is not that of square", linalg::det(ones({2, 3})));
  EXPECT_FAILS(ShapeError, "svd: shape (3,) is not that of matrices", linalg::svd(ones({3})));
  EXPECT_FAILS(ShapeError, "sides of 2 rows", linalg::solve(eye(2), ones({3})));
  EXPECT_FAILS(ShapeError, "do not broadcast", linalg::solve(ones({2, 1, 1}), ones({3, 1, 1})));
  EXPECT_FAILS(ShapeError, "3 elements", linalg::cross(ones({2}), ones({3})));
  EXPECT_FAILS(ValueError, "not 3", linalg::matrix_norm(eye(2), {}, 3));
}

TEST_P(LinearAlgebra, ANormOfZeroHasAGradientOfZero) {
  const auto slope = grad([](const Tensor& x) { return linalg::vector_norm(x); });
  EXPECT_TRUE(near(slope(asarray({0.0, 0.0})), {0, 0}));
  EXPECT_TRUE(near(slope(asarray({3.0, 4.0})), {0.6, 0.8}));
}

// A device without float64 scales the elements instead of widening them.
TEST_P(LinearAlgebra, NormsAndDeterminantsDoNotLeaveTheRangeMidway) {
  const auto slope = grad([](const Tensor& x) { return linalg::vector_norm(x); });
  for (const double scale : {1e-30, 1.0, 1e30}) {
    const Tensor x = asarray({3.0, 4.0}) * scale;
    EXPECT_TRUE(near(linalg::vector_norm(x) / scale, {5}));
    EXPECT_TRUE(near(slope(x), {0.6, 0.8}));
    EXPECT_TRUE(near(linalg::det(stack({x, asarray({1.0, 2.0}) / scale})), {2}, 1e-5));
  }
}

// There are more rows than in a GPU's block, and more matrices than CUDA leaves to cuSOLVER.
TEST_P(LinearAlgebra, FactorsGiveBackTheMatrix) {
  const Tensor a = random::Generator(1).normal({8, 37, 37}, float32);
  const Tensor identity = eye(37);
  const Tensor definite = matmul(a, adjoint(a)) / 37 + identity;
  const auto is_close = [](const Tensor& found, const Tensor& expected) {
    return max(abs(found - expected)).item<float>() < 1e-4F;
  };
  EXPECT_TRUE(is_close(matmul(flip(definite, -1), linalg::solve(flip(definite, -1), a)), a));
  const Tensor lower = linalg::cholesky(definite);
  EXPECT_TRUE(is_close(matmul(lower, adjoint(lower)), definite));
  const auto [q, r] = linalg::qr(a);
  EXPECT_TRUE(is_close(matmul(q, r), a));
  const auto [values, v] = linalg::eigh(definite[0]);
  EXPECT_TRUE(is_close(matmul(v * values, adjoint(v)), definite[0]));
  const auto [u, s, vh] = linalg::svd(a[0]);
  EXPECT_TRUE(is_close(matmul(u * s, vh), a[0]));
  EXPECT_TRUE(is_close(matmul(u, adjoint(u)), identity));
}

TEST_P(LinearAlgebra, FactorisationsNameTheMatrixThatTheyCannotTake) {
  EXPECT_FAILS(LinAlgError, "cholesky: the matrix at (1,) of the batch is not positive definite",
               linalg::cholesky(stack({eye(2), -eye(2)})));
  EXPECT_FAILS(LinAlgError, "svd: the matrix has an infinity or a NaN", linalg::svd(eye(2) * kNan));
  EXPECT_FAILS(LinAlgError, "solve: the matrix is singular",
               linalg::solve(ones({40, 40}), ones({40})));
}

TEST_P(LinearAlgebra, FactorisationsLeaveTheirInputsAlone) {
  const Tensor a = asarray({{4, 2}, {2, 3}}, float32).T();
  const Tensor b = asarray({1, 2}, float32);
  synchronize(linalg::solve(a, b), linalg::qr(a).q, linalg::svdvals(a), linalg::eigvals(a));
  EXPECT_HOLDS(a, {{4, 2}, {2, 3}});
  EXPECT_HOLDS(b, {1, 2});
}

TEST_P(Factorisations, OfSquareMatricesHaveDerivatives) {
  const std::vector<std::pair<const char*, Formula>> formulas{
      {"solve", [](const Tensors& x) { return linalg::solve(x[0], x[1]); }},
      {"inv", [](const Tensors& x) { return linalg::inv(x[0]); }},
      {"det", [](const Tensors& x) { return linalg::det(x[0]); }},
      {"slogdet",
       [](const Tensors& x) {
         const auto [sign, size] = linalg::slogdet(x[0]);
         return sign + size;
       }},
      {"cholesky", [](const Tensors& x) { return linalg::cholesky(matmul(x[0], adjoint(x[0]))); }},
      {"eigh",
       [](const Tensors& x) {
         const auto [values, vectors] = linalg::eigh(x[0] + adjoint(x[0]));
         return concat({flat(values), sizes(vectors)});
       }},
      {"eig", [](const Tensors& x) {
         const auto [values, vectors] = linalg::eig(x[0]);
         return matmul(real(vectors * conj(vectors)), sin(values)[{ellipsis, newaxis}]);
       }}};
  for (const DType dtype : {float64, complex128}) {
    const Tensors inputs{drawn({2, 3, 3}, dtype) / 3 + eye(3), drawn({3, 2}, dtype)};
    for (const auto& [name, formula] : formulas)
      EXPECT_TRUE(agrees_with_differences(formula, inputs)) << name << ' ' << dtype;
  }
}

TEST_P(Factorisations, OfAnyMatricesHaveDerivatives) {
  const std::vector<std::pair<const char*, Formula>> formulas{
      {"qr",
       [](const Tensors& x) {
         const auto [q, r] = linalg::qr(x[0]);
         return concat({flat(q), flat(r)});
       }},
      {"svd",
       [](const Tensors& x) {
         const auto [u, s, vh] = linalg::svd(x[0], Basis::reduced);
         return concat({sizes(u), flat(s), sizes(vh), flat(matmul(u, vh))});
       }},
      {"svdvals", [](const Tensors& x) { return linalg::svdvals(x[0]); }},
      {"pinv", [](const Tensors& x) { return linalg::pinv(x[0]); }}};
  for (const DType dtype : {float64, complex128}) {
    for (const Shape& shape : std::vector<Shape>{{2, 3, 3}, {4, 2}, {2, 4}}) {
      for (const auto& [name, formula] : formulas)
        EXPECT_TRUE(agrees_with_differences(formula, {drawn(shape, dtype)}))
            << name << shape << dtype;
    }
  }
}

TEST_P(Factorisations, HaveDerivativesAtDegenerateMatrices) {
  const auto cofactors = grad([](const Tensor& x) { return linalg::det(x); });
  EXPECT_TRUE(near(cofactors(asarray({{1.0, 2.0}, {2.0, 4.0}})), {4, -2, -2, 1}, 1e-5));
  const auto of_values = grad([](const Tensor& x) { return sum(linalg::svdvals(x)); });
  EXPECT_TRUE(near(of_values(eye(2)), {1, 0, 0, 1}));
  const auto of_basis = grad([](const Tensor& x) { return sum(linalg::svd(x).u); });
  EXPECT_FAILS(ValueError, "complete a basis", of_basis(sample({3, 2})));
}

}  // namespace
}  // namespace plait::test

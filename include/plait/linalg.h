// Linear algebra on the last two axes; the others are a batch. Integers become the default float,
// and 16-bit floats are computed in float32.
//
// What needs a factorisation waits for the device, and throws LinAlgError for a matrix that it
// cannot take. Only `eig` and `eigvals` leave the device: a GPU without cuSOLVER uses the CPU.
#pragma once

#include <cstdint>
#include <optional>

#include "plait/error.h"
#include "plait/products.h"
#include "plait/reduction.h"
#include "plait/tensor.h"

namespace plait::linalg {

/// A matrix that is singular, not finite or not positive definite, or on which an iteration does
/// not converge. The message says where in the batch it is.
class LinAlgError : public ValueError {
 public:
  using ValueError::ValueError;
};

// Systems.

/// The `x` for which `matmul(a, x)` is `b`. A `b` with one axis is a vector; otherwise the batches
/// broadcast.
Tensor solve(Tensor a, Tensor b);
Tensor inv(Tensor x);

/// These two refuse no values: a singular matrix gives zero, and NaN gives NaN. Nothing overflows
/// or underflows on the way to a result that fits.
Tensor det(Tensor x);
struct Slogdet {
  Tensor sign;  ///< Of size one, or zero.
  Tensor logabsdet;
};
Slogdet slogdet(Tensor x);

/// A negative power is one of the inverse.
Tensor matrix_power(Tensor x, std::int64_t n);

// Factorisations.

enum class Triangle : std::uint8_t { lower, upper };

/// The factor of a Hermitian matrix, of which only that triangle is read.
Tensor cholesky(Tensor x, Triangle triangle = Triangle::lower);

/// Whether a unitary factor has only the min(m, n) vectors that the product needs, or is square.
enum class Basis : std::uint8_t { reduced, complete };

struct Qr {
  Tensor q;
  Tensor r;
};
/// It refuses no values: NaN gives NaN.
Qr qr(Tensor x, Basis basis = Basis::reduced);

struct Svd {
  Tensor u;
  Tensor s;  ///< In descending order.
  Tensor vh;
};
Svd svd(Tensor x, Basis basis = Basis::complete);
Tensor svdvals(Tensor x);

struct Eig {
  Tensor eigenvalues;
  Tensor eigenvectors;  ///< Columns of length one.
};
/// Of a Hermitian matrix, of which only one triangle is read. The values are real, and ascend.
Eig eigh(Tensor x, Triangle triangle = Triangle::lower);
Tensor eigvalsh(Tensor x, Triangle triangle = Triangle::lower);
/// Of any square matrix. The results are complex, and in no set order.
Eig eig(Tensor x);
Tensor eigvals(Tensor x);

// These compute in float64, and count a singular value as zero unless it is above `rtol` times the
// largest. `rtol` broadcasts against the batch. By default a value is left out only if rounding can
// account for it: that of the elements as they were given, or that of float64.

Tensor matrix_rank(Tensor x, std::optional<Operand> rtol = {});
Tensor pinv(Tensor x, std::optional<Operand> rtol = {});

struct Lstsq {
  Tensor solution;   ///< The shortest of those that leave the least residual.
  Tensor residuals;  ///< For each column of `b`, the sum of their squares.
  Tensor rank;
  Tensor singular_values;
};
/// `b` is as for `solve`.
Lstsq lstsq(Tensor a, Tensor b, std::optional<Operand> rtol = {});

// Norms and products. Only a norm of singular values needs a factorisation. A norm overflows or
// underflows only if its result does.

/// `ord` may be infinite or negative. Zero counts the elements that are not zero.
Tensor vector_norm(Tensor x, const Axes& axes = {}, KeepDims keep = {}, double ord = 2);

enum class Norm : std::uint8_t { frobenius, nuclear };
Tensor matrix_norm(Tensor x, KeepDims keep = {}, Norm ord = Norm::frobenius);
/// The largest column sum for 1, singular value for 2, or row sum for infinity; for their
/// negatives, the least. Throws ValueError for any other.
Tensor matrix_norm(Tensor x, KeepDims keep, double ord);

/// Of vectors of three elements along an axis of each. The other axes broadcast.
Tensor cross(Tensor a, Tensor b, int axis = -1);

/// Unlike `plait::diagonal` and `plait::trace`, these are of the last two axes.
Tensor diagonal(Tensor x, std::int64_t offset = 0);
Tensor trace(Tensor x, std::int64_t offset = 0, std::optional<DType> dtype = {});

}  // namespace plait::linalg

#include "linalg/tangents.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "base/dtypes.h"
#include "linalg/matrices.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"

namespace plait::linalg {
namespace {

Tensor is_diagonal(const Tensor& matrices) {
  return eye(matrices.shape(-1), {bool_, matrices.device()});
}

Tensor hermitian_part(const Tensor& x) { return (x + adjoint(x)) * 0.5; }

/// Where both are zero, nothing moves.
Tensor divided(const Tensor& dividend, const Tensor& divisor) {
  return dividend / where((dividend == 0) & (divisor == 0), 1, divisor);
}

/// Off the diagonal, element (i, j) over value j less value i.
Tensor over_gaps(const Tensor& x, const Tensor& values) {
  return divided(where(is_diagonal(x), 0, x), as_row(values) - as_column(values));
}

/// Equal values share their tangents, as they do their gradients.
Tensor shared_at_ties(const Tensor& tangents, const Tensor& values) {
  const Tensor is_tied = as_row(values) == as_column(values);
  return sum(where(is_tied, as_row(tangents), 0), -1) /
         sum(is_tied, -1, {}, real_type(values.dtype()));
}

/// The vectors that only complete a basis do so in no set way.
Tensor completed(Tensor columns, const Tensor& basis) {
  std::vector<Padding> widths(columns.ndim());
  widths.back().after = basis.shape(-1) - columns.shape(-1);
  return pad(std::move(columns), widths, PadMode::constant,
             std::numeric_limits<double>::quiet_NaN());
}

}  // namespace

Tensors cholesky_tangents(const Tensors& factors, const Tensor& tangent) {
  const Tensor& lower = factors[0];
  const Tensor inner = solve(lower, adjoint(solve(lower, hermitian_part(tangent))));
  return {matmul(lower, where(is_diagonal(inner), inner * 0.5, tril(inner)))};
}

Tensors qr_tangents(const Tensors& factors, const Tensor& tangent) {
  const std::int64_t k = std::min(tangent.shape(-2), tangent.shape(-1));
  const Tensor q = span_of(factors[0], -1, 0, k);
  const Tensor r = span_of(factors[1], -2, 0, k);
  const Tensor moved =
      adjoint(solve(adjoint(span_of(r, -1, 0, k)), adjoint(span_of(tangent, -1, 0, k))));
  // Within their span the columns of Q only turn, and the rest of their move is that of R.
  const Tensor along = matmul(adjoint(q), moved);
  const Tensor below = where(is_diagonal(along), along * 0.5, tril(along));
  const Tensor turns = below - adjoint(below);
  std::vector<Padding> unused_rows(r.ndim());
  unused_rows[r.ndim() - 2].after = factors[1].shape(-2) - k;
  return {completed(moved + matmul(q, turns - along), factors[0]),
          pad(triu(matmul(adjoint(q), tangent) - matmul(turns, r)), unused_rows)};
}

Tensors eigh_tangents(const Tensors& factors, const Tensor& tangent) {
  const Tensor& values = factors[0];
  const Tensor& v = factors[1];
  const Tensor along = matmul(adjoint(v), matmul(hermitian_part(tangent), v));
  return {shared_at_ties(real(linalg::diagonal(along)), values),
          matmul(v, over_gaps(along, values))};
}

Tensors eig_tangents(const Tensors& factors, const Tensor& tangent) {
  const Tensor& values = factors[0];
  const Tensor& v = factors[1];
  const Tensor along = solve(v, matmul(tangent, v));
  const Tensor moved = matmul(v, over_gaps(along, values));
  // The vectors keep their lengths.
  return {shared_at_ties(linalg::diagonal(along), values),
          moved - v * sum(conj(v) * moved, -2, keepdims)};
}

Tensors svd_tangents(const Tensors& factors, const Tensor& tangent) {
  const Tensor& s = factors[1];
  const std::int64_t k = s.shape(-1);
  const Tensor u = span_of(factors[0], -1, 0, k);
  const Tensor v = span_of(adjoint(factors[2]), -1, 0, k);
  const Tensor left = matmul(tangent, v);
  const Tensor along = matmul(adjoint(u), left);

  // The turns of U and V together, and against each other.
  const Tensor together = over_gaps(hermitian_part(along), s);
  const Tensor against = divided(along - hermitian_part(along), as_row(s) + as_column(s));
  Tensor of_u = matmul(u, together + against);
  Tensor of_v = matmul(v, together - against);
  // Vectors may also move out of the space that they span.
  if (u.shape(-2) > k) of_u += divided(left - matmul(u, along), as_row(s));
  if (v.shape(-2) > k)
    of_v += divided(matmul(adjoint(tangent), u) - matmul(v, adjoint(along)), as_row(s));
  // A value of zero has a kink, as `abs` has.
  return {completed(std::move(of_u), factors[0]),
          where(s == 0, 0, shared_at_ties(real(linalg::diagonal(along)), s)),
          adjoint(completed(std::move(of_v), adjoint(factors[2])))};
}

}  // namespace plait::linalg

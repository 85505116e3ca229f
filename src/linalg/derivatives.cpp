#include "linalg/derivatives.h"

#include <algorithm>

#include "base/fail.h"
#include "linalg/matrices.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"

namespace plait::linalg {
namespace {

Tensor on_diagonal(const Tensor& vectors) {
  return where(eye(vectors.shape(-1), {bool_, vectors.device()}), as_row(vectors), 0);
}

/// Element (i, j) is value j less value i.
Tensor gaps(const Tensor& values) { return as_row(values) - as_column(values); }

Tensor skewed(const Tensor& x) { return x - adjoint(x); }

/// The Hermitian matrix that has the lower triangle of `x`.
Tensor mirrored(const Tensor& x) {
  return tril(x, -1) + adjoint(tril(x, -1)) + on_diagonal(real(linalg::diagonal(x)));
}

/// `x` times the inverse of the adjoint of `divisor`.
Tensor over_adjoint(const Tensor& x, const Tensor& divisor) {
  return adjoint(solve(divisor, adjoint(x)));
}

/// The gradient of the first columns of a basis. The rest only complete it, in no set way.
Tensor of_needed_columns(std::string_view name, const Tensor& gradient, std::int64_t count) {
  const std::int64_t all = gradient.shape(-1);
  if (all > count && any(span_of(gradient, -1, count, all) != 0).item<bool>())
    fail<ValueError>("{}: the vectors that complete a basis have no derivative", name);
  return span_of(gradient, -1, 0, count);
}

/// What reaches the matrix from singular vectors that move out of the space that they span.
Tensor leaving(const Tensor& vectors, const Tensor& gradient, const Tensor& values) {
  return quotient_or_zero(gradient - matmul(vectors, matmul(adjoint(vectors), gradient)),
                          as_row(values));
}

}  // namespace

Tensors cholesky_gradient(const Tensors& /*inputs*/, const Tensors& outputs,
                          const Tensors& gradients) {
  const Tensor upper = adjoint(outputs[0]);
  const Tensor inner = mirrored(matmul(upper, gradients[0])) * 0.5;
  return {over_adjoint(solve(upper, inner), upper)};
}

Tensors qr_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const std::int64_t n = inputs[0].shape(-1);
  const std::int64_t k = std::min(inputs[0].shape(-2), n);
  const Tensor q = span_of(outputs[0], -1, 0, k);
  const Tensor r = span_of(span_of(outputs[1], -2, 0, k), -1, 0, k);
  const Tensor of_r = span_of(gradients[1], -2, 0, k);
  // The columns of a wide matrix past its square are Q times those of R.
  const Tensor of_rest = span_of(of_r, -1, k, n);
  const Tensor of_q = of_needed_columns("qr", gradients[0], k) +
                      matmul(span_of(inputs[0], -1, k, n), adjoint(of_rest));
  const Tensor inner = matmul(r, adjoint(span_of(of_r, -1, 0, k))) - matmul(adjoint(of_q), q);
  return {concat({over_adjoint(of_q + matmul(q, mirrored(inner)), r), matmul(q, of_rest)}, -1)};
}

Tensors eigh_gradient(const Tensors& /*inputs*/, const Tensors& outputs, const Tensors& gradients) {
  const Tensor& v = outputs[1];
  const Tensor turning = skewed(matmul(adjoint(v), gradients[1])) * 0.5;
  const Tensor inner = on_diagonal(gradients[0]) + quotient_or_zero(turning, gaps(outputs[0]));
  return {matmul(matmul(v, inner), adjoint(v))};
}

Tensors eig_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const Tensor vh = adjoint(outputs[1]);
  const Tensor along = matmul(vh, gradients[1]);
  // The vectors keep their lengths.
  const Tensor turning = along - matmul(vh, outputs[1] * as_row(real(linalg::diagonal(along))));
  const Tensor inner =
      on_diagonal(gradients[0]) + quotient_or_zero(turning, conj(gaps(outputs[0])));
  const Tensor gradient = solve(vh, matmul(inner, vh));
  return {is_complex(inputs[0].dtype()) ? gradient : real(gradient)};
}

Tensors svd_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const Tensor& s = outputs[1];
  const std::int64_t k = s.shape(-1);
  const Tensor u = span_of(outputs[0], -1, 0, k);
  const Tensor v = span_of(adjoint(outputs[2]), -1, 0, k);
  const Tensor of_u = of_needed_columns("svd", gradients[0], k);
  const Tensor of_v = of_needed_columns("svd", adjoint(gradients[2]), k);
  const Tensor left = skewed(matmul(adjoint(u), of_u));
  const Tensor right = skewed(matmul(adjoint(v), of_v));
  // The turns of U and V together, and against each other. The latter's diagonal is their phase.
  const Tensor turns = quotient_or_zero(left + right, gaps(s)) +
                       quotient_or_zero(left - right, as_row(s) + as_column(s));
  Tensor rows = matmul(u, on_diagonal(gradients[1]) + turns * 0.5);
  if (inputs[0].shape(-2) > k) rows += leaving(u, of_u, s);
  Tensor gradient = matmul(rows, adjoint(v));
  if (inputs[0].shape(-1) > k) gradient += matmul(u, adjoint(leaving(v, of_v, s)));
  return {gradient};
}

}  // namespace plait::linalg

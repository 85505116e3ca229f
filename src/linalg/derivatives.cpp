#include "linalg/derivatives.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "linalg/matrices.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/cumulative.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"

namespace plait::linalg {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Equal values come out of a factorisation up to about this many epsilons of the largest apart.
constexpr double kTieEpsilons = 32;

Tensor is_diagonal(const Tensor& vectors) {
  return eye(vectors.shape(-1), {bool_, vectors.device()});
}

Tensor on_diagonal(const Tensor& vectors) {
  return where(is_diagonal(vectors), as_row(vectors), 0);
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
  if (all > count && is_any_set(span_of(gradient, -1, count, all) != 0))
    fail<ValueError>("{}: the vectors that complete a basis have no derivative", name);
  return span_of(gradient, -1, 0, count);
}

Tensor or_zeros(const Tensor& gradient, const Tensor& output) {
  return gradient.has_value() ? gradient : zeros_like(output);
}

Tensor largest_of(const Tensor& matrices) {
  return max(largest_part(detach(matrices)), {-2, -1}, keepdims);
}

/// For each matrix, the distance within which its values cannot be told apart.
Tensor resolution_of(const Tensor& values) {
  return largest_of(as_row(values)) * (kTieEpsilons * finfo(values.dtype()).eps);
}

/// For each matrix of gradients, the size below which what is left when they cancel is rounding. It
/// is generous, since they have come through any amount of arithmetic.
Tensor noise_of(const Tensor& gradients) {
  return largest_of(gradients) * std::cbrt(finfo(gradients.dtype()).eps);
}

/// Equal values share their gradients, as in `max`, so that the choice of their vectors cancels.
Tensor shared_at_ties(const Tensor& gradient, const Tensor& values) {
  const Tensor is_tied = as_row(values) == as_column(values);
  const Tensor own = as_column(gradient);
  // Gradients that agree are left alone, since their derivatives need not agree.
  const Tensor differs = any(is_tied & (as_row(gradient) != own), -1);
  const Tensor mean =
      sum(where(is_tied, as_row(gradient), 0), -1) / sum(is_tied, -1, {}, real_type(own.dtype()));
  return where(differs, mean, gradient);
}

/// Divides by gaps between values, or by values, which rounding may not tell from zero.
///
/// There the quotient is infinite, if the result depends on the choice of vectors; or it is 0/0,
/// with a limit that first derivatives do not determine, as for a function of a matrix. It is known
/// to be zero in two cases: if no gradient reaches the values concerned or their vectors, or if no
/// value is used at all and the dividend vanishes. In any other it is NaN.
class Quotients {
 public:
  /// `is_turned` says which vectors have a gradient. `noise` is that of the dividends.
  Quotients(const Tensor& of_values, const Tensor& is_turned, Tensor noise)
      : noise_(std::move(noise)) {
    if (of_values.has_value()) is_reached_ = is_turned | (of_values != 0);
  }

  /// Element (i, j) concerns values i and j.
  Tensor of_pairs(const Tensor& dividend, const Tensor& divisor, const Tensor& is_zero) const {
    return divided(dividend, divisor, is_zero,
                   is_reached_.has_value() ? as_row(is_reached_) | as_column(is_reached_)
                                           : abs(dividend) > noise_);
  }

  /// Column j concerns value j.
  Tensor of_columns(const Tensor& dividend, const Tensor& divisor, const Tensor& is_zero) const {
    return divided(dividend, divisor, is_zero,
                   is_reached_.has_value() ? as_row(is_reached_) : abs(dividend) > noise_);
  }

  /// The same as `of_pairs`, but the diagonal is each vector's change of phase, which must vanish.
  Tensor over_gaps(const Tensor& dividend, const Tensor& gaps, const Tensor& is_zero) const {
    return where(is_diagonal(gaps), where(abs(dividend) > noise_, kNan, zeros_like(noise_)),
                 of_pairs(dividend, gaps, is_zero));
  }

 private:
  static Tensor divided(const Tensor& dividend, const Tensor& divisor, const Tensor& is_zero,
                        const Tensor& is_unknown) {
    return where(is_zero & is_unknown, kNan,
                 where(is_zero, 0, dividend / where(is_zero, 1, divisor)));
  }

  Tensor is_reached_;
  Tensor noise_;
};

}  // namespace

Tensors cholesky_gradient(const Tensors& /*inputs*/, const Tensors& outputs,
                          const Tensors& gradients) {
  const Tensor upper = adjoint(outputs[0]);
  const Tensor inner = mirrored(matmul(upper, gradients[0])) * 0.5;
  return {over_adjoint(solve(upper, inner), upper)};
}

Tensors qr_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const Tensor& a = inputs[0];
  const std::int64_t n = a.shape(-1);
  const std::int64_t k = std::min(a.shape(-2), n);
  const Tensor q = span_of(outputs[0], -1, 0, k);
  const Tensor square = span_of(span_of(outputs[1], -2, 0, k), -1, 0, k);
  const Tensor of_r = triu(span_of(or_zeros(gradients[1], outputs[1]), -2, 0, k));
  Tensor of_q = of_needed_columns("qr", or_zeros(gradients[0], outputs[0]), k);

  // From the first column that depends on those before it, Q and the rows of R are arbitrary.
  const Tensor is_dependent =
      abs(linalg::diagonal(square)) <= max(abs(square), -2) * (kTieEpsilons * finfo(a.dtype()).eps);
  const Tensor is_set = cumulative_sum(is_dependent, -1) == 0;
  const Tensor is_unknown = any((any(of_q != 0, -2) | any(of_r != 0, -1)) & !is_set, -1);
  const Tensor r = where(as_row(is_set), square, identities(square, k));

  // Those columns, and a wide matrix's past its square, are Q times those of R, and do not move Q.
  const Tensor of_square = span_of(of_r, -1, 0, k);
  const Tensor of_unset = where(as_row(is_set), 0, of_square);
  const Tensor of_rest = span_of(of_r, -1, k, n);
  of_q = std::move(of_q) + matmul(a, adjoint(concat({of_unset, of_rest}, -1)));
  const Tensor inner =
      matmul(r, adjoint(where(as_row(is_set), of_square, 0))) - matmul(adjoint(of_q), q);
  const Tensor of_first = over_adjoint(of_q + matmul(q, mirrored(inner)), r) + matmul(q, of_unset);
  return {where(as_matrix(is_unknown), kNan, concat({of_first, matmul(q, of_rest)}, -1))};
}

Tensors eigh_gradient(const Tensors& /*inputs*/, const Tensors& outputs, const Tensors& gradients) {
  const Tensor& values = outputs[0];
  const Tensor& v = outputs[1];
  if (!gradients[1].has_value())
    return {matmul(v * as_row(shared_at_ties(gradients[0], values)), adjoint(v))};
  const Tensor along = matmul(adjoint(v), gradients[1]);
  const Quotients quotients(gradients[0], any(gradients[1] != 0, -2), noise_of(along));
  const Tensor turns = quotients.over_gaps(skewed(along) * 0.5, gaps(values),
                                           abs(gaps(values)) <= resolution_of(values));
  return {matmul(matmul(v, on_diagonal(or_zeros(gradients[0], values)) + turns), adjoint(v))};
}

Tensors eig_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const bool is_real = !is_complex(inputs[0].dtype());
  const Tensor& values = outputs[0];
  const Tensor vh = adjoint(outputs[1]);
  const Tensor left = inv(vh);

  // Rounding moves a value by the matrix's size times its condition number, which is the length of
  // its left vector.
  const Tensor condition = vector_norm(detach(left), -2);
  const Tensor resolution =
      matrix_norm(detach(inputs[0]), keepdims) * (kTieEpsilons / 2 * finfo(vh.dtype()).eps);
  const Tensor is_tied =
      abs(gaps(values)) <= resolution * minimum(as_row(condition), as_column(condition));
  // Equal values that are short of vectors, as a Jordan block's are, have no derivative.
  const Tensor is_defective =
      any(is_tied & !is_diagonal(values), -1) & (condition > 1 / std::cbrt(finfo(vh.dtype()).eps));
  const Tensor of_values = or_zeros(gradients[0], values);
  Tensor inner =
      on_diagonal(where(is_defective & (of_values != 0), kNan, shared_at_ties(of_values, values)));

  if (gradients[1].has_value()) {
    // A real matrix's real values keep real vectors.
    const Tensor of_vectors =
        is_real ? where(as_row(imag(values) == 0), real(gradients[1]), gradients[1]) : gradients[1];
    const Tensor along = matmul(vh, of_vectors);
    // The vectors keep their lengths.
    const Tensor turning = along - matmul(vh, outputs[1] * as_row(real(linalg::diagonal(along))));
    const Quotients quotients(gradients[0], any(of_vectors != 0, -2), noise_of(along));
    inner = std::move(inner) + quotients.over_gaps(turning, conj(gaps(values)), is_tied);
  }
  const Tensor gradient = matmul(left, matmul(inner, vh));
  return {is_real ? real(gradient) : gradient};
}

Tensors svd_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const Tensor& s = outputs[1];
  const std::int64_t k = s.shape(-1);
  const Tensor u = span_of(outputs[0], -1, 0, k);
  const Tensor v = span_of(adjoint(outputs[2]), -1, 0, k);
  if (!gradients[0].has_value() && !gradients[2].has_value()) {
    // A value of zero has a kink, as `abs` has. A gradient of zero is left its own derivative.
    const Tensor of_s = where((s == 0) & (gradients[1] != 0), 0, shared_at_ties(gradients[1], s));
    return {matmul(u * as_row(of_s), adjoint(v))};
  }

  const Tensor of_u = of_needed_columns("svd", or_zeros(gradients[0], outputs[0]), k);
  const Tensor of_v = of_needed_columns("svd", adjoint(or_zeros(gradients[2], outputs[2])), k);
  const Tensor along_u = matmul(adjoint(u), of_u);
  const Tensor along_v = matmul(adjoint(v), of_v);
  const Quotients quotients(gradients[1], any(of_u != 0, -2) | any(of_v != 0, -2),
                            maximum(noise_of(of_u), noise_of(of_v)));
  const Tensor resolution = resolution_of(s);

  // The turns of U and V together, and against each other. The latter's diagonal is their phase,
  // which real vectors do not have.
  const Tensor sums = as_row(s) + as_column(s);
  const Tensor together =
      quotients.over_gaps(skewed(along_u + along_v), gaps(s), abs(gaps(s)) <= resolution);
  Tensor against = quotients.of_pairs(skewed(along_u - along_v), sums, sums <= resolution);
  if (!is_complex(u.dtype())) against = where(is_diagonal(s), 0, std::move(against));
  Tensor rows = matmul(u, on_diagonal(or_zeros(gradients[1], s)) + (together + against) * 0.5);

  // Vectors may also move out of the space that they span.
  const auto leaving = [&](const Tensor& outside) {
    return quotients.of_columns(outside, as_row(s), as_row(s) <= resolution);
  };
  if (inputs[0].shape(-2) > k) rows += leaving(of_u - matmul(u, along_u));
  Tensor gradient = matmul(rows, adjoint(v));
  if (inputs[0].shape(-1) > k) gradient += matmul(u, adjoint(leaving(of_v - matmul(v, along_v))));
  return {gradient};
}

}  // namespace plait::linalg

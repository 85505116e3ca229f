// What comes of leaving out the smallest singular values.
#include <algorithm>
#include <utility>

#include "base/dtypes.h"
#include "linalg/matrices.h"
#include "plait/autograd.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"
#include "tensor/promotion.h"

namespace plait::linalg {
namespace {

/// How many roundings an element of a matrix of low rank is taken to have been through.
constexpr double kRoundings = 8;

/// An ordinary regression, such as one on years, is too ill-conditioned for float32.
Tensor in_double(Tensor x) {
  const DType dtype = nearest(is_complex(x.dtype()) ? complex128 : float64, x);
  return astype(std::move(x), dtype);
}

/// Which of the singular values `s` are above `rtol` times the largest.
Tensor above(const Tensor& s, Operand rtol) {
  if (!rtol.is_scalar()) rtol = as_column(rtol.tensor());
  return s > maximum(span_of(s, -1, 0, 1) * std::move(rtol), 0);
}

/// Which singular values of `x` no factorisation in this dtype could mistake for zero.
Tensor resolved(const Tensor& x, const Tensor& s, DType dtype) {
  return above(s, static_cast<double>(std::max(x.shape(-2), x.shape(-1))) * finfo(dtype).eps);
}

/// Whether elements of this dtype may have been rounded by more than float64 rounds.
bool is_coarse(DType dtype) { return is_floating(dtype) && real_type(dtype) != float64; }

/// Which singular values of `x`, whose elements were given in `dtype`, are not as good as zero.
/// Rounding moves each element in proportion to its own size, and so a value by up to |u| |x| |v|
/// times epsilon. That is far less than the usual cutoff if the rows or columns differ in scale.
Tensor significant(const Tensor& x, const Svd& found, DType dtype) {
  Tensor kept = resolved(x, found.s, x.dtype());
  if (!is_coarse(dtype)) return kept;
  const NoGrad unrecorded;
  const Tensor reach = sum(abs(found.u) * matmul(abs(x), matrix_transpose(abs(found.vh))), -2);
  const double rounding = kRoundings * finfo(float32).eps / 2;
  return resolved(x, found.s, float32) | (std::move(kept) & (found.s > reach * rounding));
}

/// The derivative at constant rank. Unlike that of the SVD, it holds where values are equal.
Tensors pinv_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const Tensor& a = inputs[0];
  const Tensor& p = outputs[0];
  const Tensor ph = adjoint(p);
  const Tensor gh = adjoint(gradients[0]);
  const Tensor past_columns = matmul(gh, matmul(p, ph));
  const Tensor past_rows = matmul(ph, matmul(p, gh));
  return {past_columns - matmul(a, matmul(p, past_columns)) + past_rows -
          matmul(past_rows, matmul(p, a)) - matmul(ph, matmul(gradients[0], ph))};
}

/// The pseudo-inverse, the rank and the singular values of `x`, which was given in `dtype`.
Tensors inverted(std::string_view name, const Tensor& x, DType dtype,
                 const std::optional<Operand>& rtol) {
  check_finite(name, x);
  const Svd found = svd(x, Basis::reduced);
  const Tensor kept = rtol ? above(found.s, *rtol) : significant(x, found, dtype);
  const auto forward = [&](const Tensors& /*inputs*/) {
    const Tensor inverses = where(kept, 1 / where(kept, found.s, 1), 0);
    return Tensors{matmul(adjoint(found.vh) * as_row(inverses), adjoint(found.u))};
  };
  const Shape shape =
      joined(sub_shape(kept.shape(), 0, kept.ndim() - 1), {x.shape(-2), x.shape(-1)});
  // The derivative at constant rank takes the values that are left out to be zero.
  const bool truncates =
      rtol && x.requires_grad() && is_any_set(significant(x, found, dtype) & !kept);
  const TensorFunction invert = truncates ? forward : custom_vjp(forward, pinv_gradient);
  return {invert({broadcast_to(x, shape)})[0], count_nonzero(kept, -1), found.s};
}

}  // namespace

Tensor matrix_rank(Tensor x, std::optional<Operand> rtol) {
  check_matrices("matrix_rank", x);
  check_finite("matrix_rank", x);
  const DType dtype = x.dtype();
  x = in_double(detach(std::move(x)));
  const Tensor s = svdvals(x);
  if (rtol) return count_nonzero(above(s, std::move(*rtol)), -1);
  Tensor kept = resolved(x, s, x.dtype());
  // Only values between the two cutoffs need their vectors.
  if (is_coarse(dtype) && is_any_set(kept != resolved(x, s, float32)))
    kept = significant(x, svd(x, Basis::reduced), dtype);
  return count_nonzero(std::move(kept), -1);
}

Tensor pinv(Tensor x, std::optional<Operand> rtol) {
  check_matrices("pinv", x);
  const DType dtype = x.dtype();
  return astype(inverted("pinv", in_double(std::move(x)), dtype, std::exchange(rtol, {}))[0],
                floating(dtype));
}

Lstsq lstsq(Tensor a, Tensor b, std::optional<Operand> rtol) {
  check_matrices("lstsq", a);
  check_sides("lstsq", a, b);
  const bool is_vector = b.ndim() == 1;
  const DType given = a.dtype();
  const DType dtype = floating(result_type(given, b.dtype()));
  const DType wide = nearest(is_complex(dtype) ? complex128 : float64, a);
  const auto [x, y] =
      as_tensors("lstsq", std::move(a), is_vector ? as_column(std::move(b)) : std::move(b), wide);
  const Tensors found = inverted("lstsq", x, given, std::exchange(rtol, {}));
  Tensor solution = matmul(found[0], y);
  // One refinement wins back what multiplying by an explicit inverse loses.
  solution = solution + matmul(found[0], y - matmul(x, solution));
  const Tensor residuals = sum(squared_size(y - matmul(x, solution)), -2);
  return {astype(is_vector ? squeeze(solution, -1) : solution, dtype),
          astype(residuals, real_type(dtype)), found[1], astype(found[2], real_type(dtype))};
}

}  // namespace plait::linalg

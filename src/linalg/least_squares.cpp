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

/// Which of the singular values `s` of `x` are not as good as zero.
Tensor significant(const Tensor& x, const Tensor& s, std::optional<Operand> rtol) {
  if (!rtol) rtol = static_cast<double>(std::max(x.shape(-2), x.shape(-1))) * finfo(s.dtype()).eps;
  if (!rtol->is_scalar()) rtol = as_column(rtol->tensor());
  return s > maximum(span_of(s, -1, 0, 1) * std::move(*rtol), 0);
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

/// The pseudo-inverse, the rank and the singular values.
Tensors inverted(std::string_view name, const Tensor& x, const std::optional<Operand>& rtol) {
  check_finite(name, x);
  const Autocast exact(std::nullopt);
  const Svd found = svd(x, Basis::reduced);
  const Tensor kept = significant(x, found.s, rtol);
  const auto forward = [&](const Tensors& /*inputs*/) {
    const Tensor inverses = where(kept, 1 / found.s, 0);
    return Tensors{matmul(adjoint(found.vh) * as_row(inverses), adjoint(found.u))};
  };
  const Shape shape =
      joined(sub_shape(kept.shape(), 0, kept.ndim() - 1), {x.shape(-2), x.shape(-1)});
  return {custom_vjp(forward, pinv_gradient)({broadcast_to(x, shape)})[0], count_nonzero(kept, -1),
          found.s};
}

}  // namespace

Tensor matrix_rank(Tensor x, std::optional<Operand> rtol) {
  check_matrices("matrix_rank", x);
  check_finite("matrix_rank", x);
  x = widened(detach(std::move(x)));
  return count_nonzero(significant(x, svdvals(x), std::move(rtol)), -1);
}

Tensor pinv(Tensor x, std::optional<Operand> rtol) {
  check_matrices("pinv", x);
  const DType dtype = x.dtype();
  return narrowed(inverted("pinv", widened(std::move(x)), std::exchange(rtol, {}))[0], dtype);
}

Lstsq lstsq(Tensor a, Tensor b, std::optional<Operand> rtol) {
  check_matrices("lstsq", a);
  check_sides("lstsq", a, b);
  const bool is_vector = b.ndim() == 1;
  const DType dtype = floating(result_type(a.dtype(), b.dtype()));
  const auto [x, y] =
      as_tensors("lstsq", std::move(a), is_vector ? as_column(std::move(b)) : std::move(b),
                 compute_type(dtype));
  const Autocast exact(std::nullopt);
  const Tensors found = inverted("lstsq", x, std::exchange(rtol, {}));
  Tensor solution = matmul(found[0], y);
  // One refinement wins back what multiplying by an explicit inverse loses.
  solution = solution + matmul(found[0], y - matmul(x, solution));
  const Tensor residuals = sum(squared_size(y - matmul(x, solution)), -2);
  return {narrowed(is_vector ? squeeze(solution, -1) : solution, dtype), narrowed(residuals, dtype),
          found[1], narrowed(found[2], dtype)};
}

}  // namespace plait::linalg

// What comes of Gaussian elimination: solutions, inverses and pivots.
#include "linalg/systems.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "linalg/library.h"
#include "linalg/matrices.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/indexing.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::linalg {
namespace {

/// A CPU without LAPACK eliminates as tensor code, which passes over the whole batch once for each
/// row. Past this many rows that is too slow to be offered.
constexpr std::int64_t kMaxSmallSide = 32;

struct Elimination {
  Tensor pivots;
  Tensor exchanged;  // For each pivot, whether it came from another row.
  Tensor solution;
};

Tensor positions(std::int64_t count, const Tensor& beside) {
  return arange(count, {int32, beside.device()});
}

/// Gauss-Jordan with partial pivoting. Steps differ only in scalars, and so share their kernels.
Elimination eliminate_together(const Tensor& a, const Tensor& b) {
  const std::int64_t n = a.shape(-1);
  Tensor m = b.has_value() ? concat({a, b}, -1) : a;
  const Tensor rows = as_column(positions(n, a));
  const Tensor columns = positions(m.shape(-1), a);
  Tensor exchanged = zeros(joined(batch_of(a), {n, 1}), {bool_, a.device()});
  for (std::int64_t k = 0; k < n; ++k) {
    const Tensor best = argmax(where(rows >= k, abs(span_of(m, -1, k, k + 1)), -1), -2, keepdims);
    const Tensor pivot_row = take_along_axis(m, best, -2);
    m = where(rows == k, pivot_row, where(rows == best, span_of(m, -2, k, k + 1), m));
    const Tensor factors =
        quotient_or_zero(span_of(m, -1, k, k + 1), span_of(pivot_row, -1, k, k + 1));
    m = where((rows != k) & (columns > k), m - factors * pivot_row, m);
    exchanged = where(rows == k, best != k, std::move(exchanged));
    eval(m, exchanged);
  }
  const Tensor pivots = linalg::diagonal(m);
  return {pivots, squeeze(exchanged, -1), span_of(m, -1, n, m.shape(-1)) / as_column(pivots)};
}

/// `b` may have no value. If it has, it has the batch and the dtype of `a`.
Elimination eliminate(std::string_view name, const Tensor& a, const Tensor& b = {}) {
  const std::int64_t n = a.shape(-1);
  if (a.size() == 0) return {linalg::diagonal(a), linalg::diagonal(a) != 0, b};
  if (n <= kMaxSmallSide && !can_factorise(a)) return eliminate_together(a, b);
  const Factors lu = factorise(name, Method::lu, a, b.has_value() ? b.shape(-1) : 0, b);
  return {linalg::diagonal(lu.matrices), lu.values != positions(n, a) + 1,
          lu.right.has_value() ? lu.right : b};
}

/// For operands of one dtype and one batch, with no history.
Tensor solved(std::string_view name, const Tensor& a, const Tensor& b) {
  // The right-hand sides of examples that share the matrices are columns of the same systems.
  const auto level = mapping::innermost_of(node_of(b));
  if (level && std::ranges::count(mapping::levels_of(*node_of(a)), *level) == 0) {
    const Tensor sides = moveaxis(primitive::unmapped(b, *level), 0, -1);
    Shape wider = b.shape();
    wider.back() *= level->size;
    const Tensor all = reshape(solved(name, a, reshape(sides, wider)), sides.shape());
    return primitive::mapped(moveaxis(all, -1, 0), *level);
  }
  const auto [pivots, exchanged, solution] = eliminate(name, a, b);
  const Tensor is_singular = any(pivots == 0, -1);
  // One wait serves both checks, unless one of them fails.
  if (is_any_set(any(is_singular) | any(!isfinite(a)))) {
    check_finite(name, a);
    refuse_any(name, is_singular, "is singular");
  }
  return solution;
}

/// The same, with a derivative.
Tensor solve_each(std::string_view name, const Tensor& a, const Tensor& b) {
  const auto forward = [name](const Tensors& in) { return Tensors{solved(name, in[0], in[1])}; };
  const auto backward = [name](const Tensors& in, const Tensors& out, const Tensors& g) {
    const Tensor of_b = solve_each(name, adjoint(in[0]), g[0]);
    // A right-hand side that has no part in the result may be anything.
    const Tensor used = zero_where(all(g[0] == 0, -2, keepdims), out[0]);
    return Tensors{-matmul(of_b, adjoint(used)), of_b};
  };
  return custom_vjp(forward, backward)({a, b})[0];
}

/// With one matrix, the right-hand sides of a whole batch are columns of one system.
Tensor solve_matrices(const Tensor& a, const Tensor& b) {
  if (a.ndim() == 2 && b.ndim() > 2 && b.size() > 0) {
    const Tensor sides = moveaxis(b, -2, 0);
    return moveaxis(
        reshape(solve_each("solve", a, reshape(sides, {a.shape(0), -1})), sides.shape()), 0, -2);
  }
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const auto spread = [&](const Tensor& x) {
    return broadcast_to(x, joined(batch, {x.shape(-2), x.shape(-1)}));
  };
  return solve_each("solve", spread(a), spread(b));
}

}  // namespace

Tensor inverse(std::string_view name, const Tensor& x) {
  return solve_each(name, x, identities(x, x.shape(-1)));
}

Tensor signed_pivots(std::string_view name, const Tensor& x) {
  const auto [pivots, exchanged, solution] = eliminate(name, x);
  // A NaN beside a pivot of zero might otherwise be passed over.
  return where(as_column(any(isnan(x), {-2, -1})), std::numeric_limits<double>::quiet_NaN(),
               where(exchanged, -pivots, pivots));
}

Tensor solve(Tensor a, Tensor b) {
  check_square("solve", a);
  check_sides("solve", a, b);
  const DType dtype = floating(result_type(a.dtype(), b.dtype()));
  const auto [x, y] = as_tensors("solve", std::move(a), std::move(b), compute_type(dtype));
  return astype(y.ndim() == 1 ? squeeze(solve_matrices(x, as_column(y)), -1) : solve_matrices(x, y),
                dtype);
}

Tensor inv(Tensor x) {
  check_square("inv", x);
  const DType dtype = x.dtype();
  return narrowed(inverse("inv", widened(std::move(x))), dtype);
}

Tensor matrix_power(Tensor x, std::int64_t n) {
  check_square("matrix_power", x);
  if (n == 0) return copy(identities(x, x.shape(-1)));
  const DType dtype = x.dtype();
  if (n < 0) x = narrowed(inverse("matrix_power", widened(std::move(x))), dtype);
  Tensor result;
  for (auto bits = n < 0 ? 0 - static_cast<std::uint64_t>(n) : n;; x = matmul(x, x)) {
    if (bits % 2 == 1) result = result.has_value() ? matmul(std::move(result), x) : x;
    bits /= 2;
    if (bits == 0) return result;
  }
}

}  // namespace plait::linalg

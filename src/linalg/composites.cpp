// Norms and products, which fuse like any other tensor code.
#include <cmath>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "linalg/matrices.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"
#include "tensor/promotion.h"

namespace plait::linalg {
namespace {

/// The largest of sizes, which is zero if there are none; or the least.
Tensor extreme(bool largest, Tensor sizes, const Axes& axes, KeepDims keep = {}) {
  if (largest && sizes.size() == 0) return sum(std::move(sizes), axes, keep);
  return largest ? max(std::move(sizes), axes, keep) : min(std::move(sizes), axes, keep);
}

Tensor norm_of(Tensor x, const Axes& axes, KeepDims keep, double ord) {
  if (std::isinf(ord)) return extreme(ord > 0, abs(std::move(x)), axes, keep);
  if (ord == 0) return sum(x != 0, axes, keep, real_type(x.dtype()));
  if (ord == 1) return sum(abs(std::move(x)), axes, keep);
  const Tensor total = sum(ord == 2 ? squared_size(x) : pow(abs(x), ord), axes, keep);
  if (ord < 0) return pow(total, 1 / ord);
  // A root has no finite derivative at zero, where a norm's is taken to be zero.
  const Tensor safe = where(total == 0, 1, total);
  return where(total == 0, 0, ord == 2 ? sqrt(safe) : pow(safe, 1 / ord));
}

Tensor finished(Tensor norms, KeepDims keep, DType dtype) {
  return narrowed(keep.keep ? expand_dims(std::move(norms), {-2, -1}) : std::move(norms), dtype);
}

}  // namespace

Tensor vector_norm(Tensor x, const Axes& axes, KeepDims keep, double ord) {
  resolve_axes("vector_norm", axes, x.ndim());
  if (std::isnan(ord)) fail<ValueError>("vector_norm: there is no norm of order NaN");
  const DType dtype = x.dtype();
  return narrowed(norm_of(widened(std::move(x)), axes, keep, ord), dtype);
}

Tensor matrix_norm(Tensor x, KeepDims keep, Norm ord) {
  check_matrices("matrix_norm", x);
  if (ord == Norm::frobenius) return vector_norm(std::move(x), {-2, -1}, keep);
  const DType dtype = x.dtype();
  return finished(sum(svdvals(widened(std::move(x))), -1), keep, dtype);
}

Tensor matrix_norm(Tensor x, KeepDims keep, double ord) {
  check_matrices("matrix_norm", x);
  const double kind = std::abs(ord);
  if (kind != 1 && kind != 2 && !std::isinf(kind))
    fail<ValueError>("matrix_norm: the order must be 1, 2, infinity or a negative of one, not {}",
                     ord);
  const DType dtype = x.dtype();
  x = widened(std::move(x));
  Tensor sizes = kind == 2 ? svdvals(std::move(x)) : sum(abs(std::move(x)), kind == 1 ? -2 : -1);
  return finished(extreme(ord > 0, std::move(sizes), -1), keep, dtype);
}

Tensor cross(Tensor a, Tensor b, int axis) {
  for (const Tensor* x : {&a, &b}) {
    if (x->shape(resolve_axis("cross", axis, x->ndim())) != 3)
      fail<ShapeError>("cross: axis {} of shape {} does not have 3 elements", axis, x->shape());
  }
  const DType dtype = result_type(a.dtype(), b.dtype());
  const Pair both = as_tensors("cross", std::move(a), std::move(b), dtype);
  const Tensors x = unstack(both.a, axis);
  const Tensors y = unstack(both.b, axis);
  broadcast("cross", x[0].shape(), y[0].shape());
  return stack({x[1] * y[2] - x[2] * y[1], x[2] * y[0] - x[0] * y[2], x[0] * y[1] - x[1] * y[0]},
               axis);
}

Tensor diagonal(Tensor x, std::int64_t offset) {
  check_matrices("diagonal", x);
  return plait::diagonal(std::move(x), offset, -2, -1);
}

Tensor trace(Tensor x, std::int64_t offset, std::optional<DType> dtype) {
  check_matrices("trace", x);
  return plait::trace(std::move(x), offset, -2, -1, dtype);
}

}  // namespace plait::linalg

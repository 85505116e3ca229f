// Products and diagonals, which fuse like any other tensor code.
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

#include "plait/products.h"

#include "base/fail.h"
#include "function_table/families.h"

namespace plait::rows {
namespace {

/// It takes operands, as the other operators' functions do.
Tensor multiply_matrices(Operand a, Operand b) {
  if (a.is_scalar() || b.is_scalar()) fail<ShapeError>("matmul: a number has no rows; use *");
  return matmul(std::move(a).tensor(), std::move(b).tensor());
}

}  // namespace

std::vector<Function> product_rows() {
  return {
      row(multiply_matrices, "matmul(x1, x2, /)",
          "`x1 @ x2`: the matrix product over the last two axes.", {.timing = Timing::started}),
      row(dot, "dot(x, other)",
          "Sums products over the last axis of `x`, and the last but one of `other`, or its only "
          "one.",
          {.timing = Timing::started, .is_method = true}),
      row(vecdot, "vecdot(x1, x2, *, axis=-1)", "The sum of `conj(x1) * x2` along an axis."),
      row(outer, "outer(x1, x2)", "The matrix of the products of each element with each.",
          {.timing = Timing::awaited}),
      row(kron, "kron(x1, x2)", "The Kronecker product: a copy of x2 for each element of x1.",
          {.timing = Timing::awaited}),
      row(trace, "trace(x, offset=0, axis1=0, axis2=1, dtype=None)", "The sum along a diagonal.",
          {.is_method = true}),
  };
}

}  // namespace plait::rows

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
  };
}

}  // namespace plait::rows

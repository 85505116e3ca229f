#include "plait/products.h"

#include <utility>

#include "base/fail.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

/// Adds leading axes of extent one.
Tensor with_rank(Tensor x, int rank) {
  const Shape shape = joined(Shape::filled(rank - x.ndim(), 1), x.shape());
  return reshape(std::move(x), shape);
}

}  // namespace

Tensor matmul(Tensor a, Tensor b) {
  const Shape left = a.shape();
  const Shape right = b.shape();
  if (left.empty() || right.empty()) {
    fail<ShapeError>("matmul: cannot multiply {} by {}: a 0-d tensor has no rows; use *", left,
                     right);
  }
  const int m_rank = left.size() > 1 ? 1 : 0;
  const int n_rank = right.size() > 1 ? 1 : 0;
  const Shape left_batch = sub_shape(left, 0, left.size() - 1 - m_rank);
  const Shape right_batch = sub_shape(right, 0, right.size() - 1 - n_rank);
  if (left.back() != right[right_batch.size()]) {
    fail<ShapeError>("matmul: cannot multiply {} by {}: {} and {} differ", left, right, left.back(),
                     right[right_batch.size()]);
  }
  if (!can_broadcast(left_batch, right_batch)) {
    fail<ShapeError>("matmul: cannot multiply {} by {}: {} and {} do not broadcast", left, right,
                     left_batch, right_batch);
  }
  Shape shape = broadcast("matmul", left_batch, right_batch);
  const int batch_rank = shape.size();
  if (m_rank == 1) shape.push_back(left[left.size() - 2]);
  if (n_rank == 1) shape.push_back(right.back());
  check_shape("matmul", shape);

  const DType dtype = result_type(a.dtype(), b.dtype());
  auto [x, y] = as_tensors("matmul", std::move(a), std::move(b), dtype == bool_ ? int32 : dtype);
  return astype(primitive::contract(with_rank(std::move(x), batch_rank + m_rank + 1),
                                    with_rank(std::move(y), batch_rank + 1 + n_rank),
                                    {batch_rank, m_rank, 1}, shape),
                dtype);
}

}  // namespace plait

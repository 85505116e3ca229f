#include "plait/products.h"

#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

/// Adds leading axes of extent one.
Tensor with_rank(Tensor x, int rank) {
  const Shape shape = joined(Shape::filled(rank - x.ndim(), 1), x.shape());
  return reshape(std::move(x), shape);
}

Tensor contracted(std::string_view name, Tensor a, Tensor b, graph::ContractionRanks ranks,
                  const Shape& shape) {
  check_shape(name, shape);
  const DType dtype = result_type(a.dtype(), b.dtype());
  auto [x, y] = as_tensors(name, std::move(a), std::move(b), dtype == bool_ ? int32 : dtype);
  return astype(primitive::contract(std::move(x), std::move(y), ranks, shape), dtype);
}

/// `count` axes from `first` on.
Axes run_of(int first, int count) {
  Shape axes;
  for (int i = 0; i < count; ++i) axes.push_back(first + i);
  return Axes(axes);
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
  return contracted("matmul", with_rank(std::move(a), batch_rank + m_rank + 1),
                    with_rank(std::move(b), batch_rank + 1 + n_rank), {batch_rank, m_rank, 1},
                    shape);
}

Tensor tensordot(Tensor a, Tensor b, int count) {
  const int kept = a.ndim() - count;
  if (count < 0 || kept < 0 || count > b.ndim() ||
      sub_shape(a.shape(), kept, a.ndim()) != sub_shape(b.shape(), 0, count)) {
    fail<ShapeError>("tensordot: the last {} axes of {} are not the first of {}", count, a.shape(),
                     b.shape());
  }
  const Shape shape = joined(sub_shape(a.shape(), 0, kept), sub_shape(b.shape(), count, b.ndim()));
  return contracted("tensordot", std::move(a), std::move(b), {0, kept, count}, shape);
}

Tensor tensordot(Tensor a, Tensor b, const Axes& a_axes, const Axes& b_axes) {
  resolve_axes("tensordot", a_axes, a.ndim());
  resolve_axes("tensordot", b_axes, b.ndim());
  const int count = a_axes.list().size();
  if (b_axes.list().size() != count) {
    fail<ShapeError>("tensordot: axes {} do not pair with {}", a_axes.list(), b_axes.list());
  }
  return tensordot(moveaxis(std::move(a), a_axes, run_of(-count, count)),
                   moveaxis(std::move(b), b_axes, run_of(0, count)), count);
}

Tensor vecdot(Tensor a, Tensor b, int axis) {
  if (a.shape()[resolve_axis("vecdot", axis, a.ndim())] !=
      b.shape()[resolve_axis("vecdot", axis, b.ndim())]) {
    fail<ShapeError>("vecdot: shapes {} and {} differ along axis {}", a.shape(), b.shape(), axis);
  }
  const DType dtype = result_type(a.dtype(), b.dtype());
  auto [x, y] = as_tensors("vecdot", moveaxis(std::move(a), axis, -1),
                           moveaxis(std::move(b), axis, -1), compute_type(dtype));
  broadcast("vecdot", x.shape(), y.shape());
  return astype(sum(conj(std::move(x)) * std::move(y), -1), dtype);
}

}  // namespace plait

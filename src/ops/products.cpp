#include "plait/products.h"

#include "ops/products.h"

#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/direct_evaluator.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "plait/settings.h"
#include "tensor/access.h"
#include "tensor/mode.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

/// Adds leading axes of extent one.
Tensor with_rank(Tensor x, int rank) {
  const Shape shape = joined(Shape::filled(rank - x.ndim(), 1), x.shape());
  return reshape(std::move(x), shape);
}

using graph::ContractionAxis;

/// `count` axes from `first` on.
Axes run_of(int first, int count) {
  Shape axes;
  for (int i = 0; i < count; ++i) axes.push_back(first + i);
  return Axes(axes);
}

/// The product in the dtype of both, with a mismatch of devices blamed on `name`.
Tensor multiplied(std::string_view name, Tensor a, Tensor b) {
  check_same_device(name, *node_of(a), *node_of(b));
  return std::move(a) * std::move(b);
}

/// On a GPU a product of up to so many terms takes no longer than its launch. As a formula it
/// shares that with its neighbours, and with the write that it ends in.
constexpr std::int64_t kMaxFormulaTerms = 256;

bool suits_formula(const Tensor& a, const Tensor& b, const graph::ContractionForm& form) {
  if (node_of(a)->graph->context().properties().is_host || !form.slides.empty() ||
      form.makes_pairs || form.zero_wins || form.is_unrounded || is_mapped(a) || is_mapped(b))
    return false;
  if (!fusion_enabled() || !graph::direct_enabled()) return false;
  std::int64_t terms = 1;
  for (const ContractionAxis& axis : form.axes) {
    terms *= std::min(axis.extent(a.shape(), b.shape()), kMaxFormulaTerms + 1);
    if (terms == 0 || terms > kMaxFormulaTerms) return false;
  }
  return std::ssize(form.axes) <= max_rank && !primitive::is_pairwise(a) &&
         !primitive::is_pairwise(b);
}

Tensor as_formula(Tensor a, Tensor b, const graph::ContractionForm& form) {
  const DType dtype = a.dtype();
  const auto aligned = [&](Tensor x, auto ContractionAxis::* side) {
    Tensor view = primitive::view(std::move(x), [&](const Layout& from) {
      Layout to{.offset = from.offset};
      for (const ContractionAxis& axis : form.axes) {
        to.shape.push_back(axis.*side < 0 ? 1 : from.shape[axis.*side]);
        to.strides.push_back(axis.*side < 0 ? 0 : from.strides[axis.*side]);
      }
      return to;
    });
    return astype(std::move(view), compute_type(dtype));
  };
  Tensor terms =
      aligned(std::move(a), &ContractionAxis::a) * aligned(std::move(b), &ContractionAxis::b);
  const Axes summed = run_of(form.rank, static_cast<int>(form.axes.size()) - form.rank);
  return astype(sum(std::move(terms), summed), dtype);
}

Tensor matrix_product(Tensor a, Tensor b, bool are_scores) {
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
  std::array<ContractionAxis, max_rank + 1> axes;
  int rank = 0;
  for (int back = std::max(left_batch.size(), right_batch.size()); back > 0; --back) {
    axes[rank++] = {left_batch.size() - back, right_batch.size() - back};
  }
  if (m_rank == 1) axes[rank++] = {left.size() - 2, -1};
  if (n_rank == 1) axes[rank++] = {-1, right.size() - 1};
  axes[rank] = {left.size() - 1, right_batch.size()};
  return contracted("matmul", std::move(a), std::move(b),
                    {.axes = std::span(axes).first(rank + 1),
                     .rank = rank,
                     .is_unrounded = are_scores,
                     .makes_pairs = are_scores});
}

}  // namespace

DType product_type(DType dtype) {
  return compute_type(dtype) == float32 ? tape::mode().autocast.value_or(dtype) : dtype;
}

Tensor contracted(std::string_view name, Tensor a, Tensor b, const graph::ContractionForm& form) {
  const DType dtype = product_type(result_type(a.dtype(), b.dtype()));
  auto [x, y] = as_tensors(name, std::move(a), std::move(b), dtype == bool_ ? int32 : dtype);
  Tensor product = suits_formula(x, y, form)
                       ? as_formula(std::move(x), std::move(y), form)
                       : primitive::contract(name, std::move(x), std::move(y), form);
  return dtype == bool_ ? astype(std::move(product), dtype) : std::move(product);
}

Tensor matmul(Tensor a, Tensor b) { return matrix_product(std::move(a), std::move(b), false); }

Tensor scores_matmul(Tensor a, Tensor b) {
  return matrix_product(std::move(a), std::move(b), true);
}

Tensor tensordot(Tensor a, Tensor b, int count) {
  const int kept = a.ndim() - count;
  if (count < 0 || kept < 0 || count > b.ndim() ||
      sub_shape(a.shape(), kept, a.ndim()) != sub_shape(b.shape(), 0, count)) {
    fail<ShapeError>("tensordot: the last {} axes of {} are not the first of {}", count, a.shape(),
                     b.shape());
  }
  std::vector<ContractionAxis> axes;
  axes.reserve(kept + b.ndim());
  for (int axis = 0; axis < kept; ++axis) axes.push_back({axis, -1});
  for (int axis = count; axis < b.ndim(); ++axis) axes.push_back({-1, axis});
  for (int axis = 0; axis < count; ++axis) axes.push_back({kept + axis, axis});
  const int rank = kept + b.ndim() - count;
  return contracted("tensordot", std::move(a), std::move(b), {axes, rank});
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

Tensor dot(Tensor a, Tensor b) {
  if (a.ndim() == 0 || b.ndim() == 0) return multiplied("dot", std::move(a), std::move(b));
  const int axis = std::max(b.ndim() - 2, 0);
  if (a.shape(-1) != b.shape(axis)) {
    fail<ShapeError>("dot: cannot multiply {} by {}: {} and {} differ", a.shape(), b.shape(),
                     a.shape(-1), b.shape(axis));
  }
  check_same_device("dot", *node_of(a), *node_of(b));
  if (a.ndim() == 1 && b.ndim() == 1) {
    constexpr std::array kSummed{ContractionAxis{0, 0}};
    return contracted("dot", std::move(a), std::move(b), {kSummed, 0});
  }
  return tensordot(std::move(a), moveaxis(std::move(b), axis, 0), 1);
}

Tensor outer(Tensor a, Tensor b) {
  const Shape column{a.size(), 1};
  const Shape row{b.size()};
  return multiplied("outer", reshape(std::move(a), column), reshape(std::move(b), row));
}

Tensor kron(Tensor a, Tensor b) {
  const int rank = std::max(a.ndim(), b.ndim());
  a = with_rank(std::move(a), rank);
  b = with_rank(std::move(b), rank);
  Shape left;
  Shape right;
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    check_shape("kron", {a.shape(axis), b.shape(axis)});
    shape.push_back(a.shape(axis) * b.shape(axis));
    if (a.shape(axis) != 1) {
      left.push_back(a.shape(axis));
      right.push_back(1);
    }
    if (b.shape(axis) != 1) {
      left.push_back(1);
      right.push_back(b.shape(axis));
    }
  }
  check_shape("kron", shape);
  return reshape(multiplied("kron", reshape(std::move(a), left), reshape(std::move(b), right)),
                 shape);
}

Tensor trace(Tensor x, std::int64_t offset, int axis1, int axis2, std::optional<DType> dtype) {
  resolve_axes("trace", {axis1, axis2}, x.ndim());
  return sum(diagonal(std::move(x), offset, axis1, axis2), -1, {}, dtype);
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

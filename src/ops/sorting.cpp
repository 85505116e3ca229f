#include "plait/sorting.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "graph/queueing.h"
#include "ops/subscript.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/access.h"
#include "tensor/primitives.h"

namespace plait {
namespace {

/// Selecting takes three short sorts, which pay in rows of this length, and this many times `k`.
constexpr std::int64_t kLeastSelectedLength = 256;
constexpr std::int64_t kLeastSelectedRatio = 16;

/// Along the last axis. The indices have no value unless they are wanted, or come free.
TopK sort_rows(Tensor x, Order order, bool with_indices) {
  if (is_complex(x.dtype())) {
    const Tensor by_imag = sort_rows(imag(x), order, true).indices;
    const Tensor by_real = sort_rows(take_along_axis(real(x), by_imag), order, true).indices;
    const Tensor indices = take_along_axis(by_imag, by_real);
    return {take_along_axis(std::move(x), indices), indices};
  }
  auto [values, indices] = primitive::sort(std::move(x), order == Order::descending, with_indices);
  return {std::move(values), std::move(indices)};
}

TopK sort_axis(std::string_view name, Tensor x, int axis, Order order, bool with_indices) {
  if (resolve_axis(name, axis, x.ndim()) == x.ndim() - 1)
    return sort_rows(std::move(x), order, with_indices);
  auto [values, indices] = sort_rows(moveaxis(std::move(x), axis, -1), order, with_indices);
  return {moveaxis(std::move(values), -1, axis),
          with_indices ? moveaxis(std::move(indices), -1, axis) : Tensor()};
}

/// Of a matrix, the columns of the first `k` of each row.
Tensor first_columns(Tensor rows, std::int64_t k, Order order) {
  return sort_rows(std::move(rows), order, true).indices[{Slice(), Slice(0, k)}];
}

/// Along the last axis, the element that a sort would put first. NaN counts as the largest.
Tensor first_of(const Tensor& x, Order order) {
  if (order == Order::descending) return max(x, -1);
  if (!is_floating(x.dtype())) return min(x, -1);
  using Limits = std::numeric_limits<double>;
  return where(all(isnan(x), -1), Limits::quiet_NaN(),
               min(where(isnan(x), Limits::infinity(), x), -1));
}

/// The same in one pass over the rows. Cut into groups, a row has its first `k` in the `k` groups
/// that start best, or in what is left over. Only those elements are sorted.
Tensor selected_columns(const Tensor& rows, std::int64_t k, Order order) {
  const std::int64_t count = rows.shape(0);
  const std::int64_t length = rows.shape(1);
  const auto width =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::sqrt(length / k))));
  const std::int64_t grouped = length / width * width;
  graph::evaluate_soon(*node_of(rows));
  Tensor best = first_of(reshape(rows[{Slice(), Slice(0, grouped)}], {count, -1, width}), order);
  // In the order of the row, so that equal elements keep theirs.
  const Tensor groups = sort(first_columns(std::move(best), k, order));
  const Tensor rest = primitive::iota(rows.device(), {length - grouped}) + grouped;
  const Tensor columns =
      concat({reshape(expand_dims(groups, -1) * width + primitive::iota(rows.device(), {width}),
                      {count, -1}),
              broadcast_to(rest, {count, rest.size()})},
             1);
  return gathered_along(columns, 1, first_columns(gathered_along(rows, 1, columns), k, order));
}

}  // namespace

Tensor sort(Tensor x, int axis, Order order) {
  return sort_axis("sort", std::move(x), axis, order, false).values;
}

Tensor argsort(Tensor x, int axis, Order order) {
  return sort_axis("argsort", std::move(x), axis, order, true).indices;
}

TopK top_k(Tensor x, std::int64_t k, int axis, Order order) {
  const std::int64_t extent = x.shape()[resolve_axis("top_k", axis, x.ndim())];
  if (k < 0 || k > extent) fail<ValueError>("top_k: cannot take {} of {} elements", k, extent);
  if (k == 0 || x.size() == 0 || is_complex(x.dtype()) ||
      extent < std::max(kLeastSelectedLength, kLeastSelectedRatio * k)) {
    const auto [values, indices] = sort_axis("top_k", std::move(x), axis, order, true);
    // Copies, which let the rest go.
    return {copy(split(values, {k}, axis)[0]), copy(split(indices, {k}, axis)[0])};
  }
  x = moveaxis(std::move(x), axis, -1);
  Shape shape = x.shape();
  shape.back() = k;
  const Tensor rows = reshape(std::move(x), {-1, extent});
  const Tensor columns = selected_columns(detach(rows), k, order);
  const Tensor values = gathered_along(rows, 1, columns);
  eval(values, columns);
  return {moveaxis(reshape(values, shape), -1, axis), moveaxis(reshape(columns, shape), -1, axis)};
}

}  // namespace plait

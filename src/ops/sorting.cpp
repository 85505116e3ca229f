#include "plait/sorting.h"

#include "base/fail.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"

namespace plait {
namespace {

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
  resolve_axis(name, axis, x.ndim());
  auto [values, indices] = sort_rows(moveaxis(std::move(x), axis, -1), order, with_indices);
  return {moveaxis(std::move(values), -1, axis),
          with_indices ? moveaxis(std::move(indices), -1, axis) : Tensor()};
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
  const auto [values, indices] = sort_axis("top_k", std::move(x), axis, order, true);
  // Copies, which let the rest go.
  return {copy(split(values, {k}, axis)[0]), copy(split(indices, {k}, axis)[0])};
}

}  // namespace plait

#include "plait/cumulative.h"

#include <algorithm>

#include "base/fail.h"
#include "ops/widening.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

using kernel::Op;

Tensor running(std::string_view name, Op op, Tensor x, std::optional<int> axis,
               std::optional<DType> asked, bool include_initial) {
  if (!axis && x.ndim() > 1) fail<ShapeError>("{}: shape {} needs an axis", name, x.shape());
  if (x.ndim() == 0) x = reshape(std::move(x), {1});
  const int along = resolve_axis(name, axis.value_or(0), x.ndim());
  const DType dtype = asked.value_or(total_type(x));
  const DType accumulator = accumulator_type(dtype, x);
  Tensor wide = astype(astype(std::move(x), dtype), accumulator);
  std::vector<Padding> widths(wide.ndim());
  widths[along].before = include_initial ? 1 : 0;
  return pad(astype(primitive::scan(op, std::move(wide), along), dtype), widths, PadMode::constant,
             op == Op::sum ? 0 : 1);
}

Tensor sliced(const Tensor& x, int axis, const Slice& slice) {
  std::vector<Index> indices(axis, Slice());
  indices.emplace_back(slice);
  return subscript(x, indices);
}

/// The differences along parts that are laid end to end. Joining them first would round integers.
Tensor differences_across(const Tensors& parts, int axis, DType dtype) {
  Tensors pieces;
  Tensor last;
  for (const Tensor& x : parts) {
    if (x.shape(axis) > 0 && last.has_value())
      pieces.push_back(difference(sliced(x, axis, {0, 1}), last, dtype));
    pieces.push_back(difference(sliced(x, axis, {1, {}}), sliced(x, axis, {0, -1}), dtype));
    if (x.shape(axis) > 0) last = sliced(x, axis, {-1, {}});
  }
  return concat(std::move(pieces), axis);
}

}  // namespace

Tensor cumulative_sum(Tensor x, std::optional<int> axis, std::optional<DType> dtype,
                      bool include_initial) {
  return running("cumulative_sum", Op::sum, std::move(x), axis, dtype, include_initial);
}

Tensor cumulative_prod(Tensor x, std::optional<int> axis, std::optional<DType> dtype,
                       bool include_initial) {
  return running("cumulative_prod", Op::prod, std::move(x), axis, dtype, include_initial);
}

Tensor diff(Tensor x, int axis, int n, std::optional<Tensor> prepend,
            std::optional<Tensor> append) {
  const int along = resolve_axis("diff", axis, x.ndim());
  if (n < 0) fail<ValueError>("diff: an order of {} is negative", n);
  if (n == 0) return x;
  Shape edge = x.shape();
  edge[along] = 1;
  const auto fitted = [&](Tensor end) {
    return end.ndim() == 0 ? broadcast_to(std::move(end), edge) : end;
  };
  Tensors parts;
  if (prepend) parts.push_back(fitted(std::move(*prepend)));
  parts.push_back(std::move(x));
  if (append) parts.push_back(fitted(std::move(*append)));
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) {
    dtype = result_type(dtype, part.dtype());
    Shape others = part.shape();
    if (others.size() == edge.size()) others[along] = 1;
    if (others != edge)
      fail<ShapeError>("diff: an end of shape {} does not fit {}", part.shape(), edge);
    check_same_device("diff", *node_of(parts[0]), *node_of(part));
  }

  if (is_floating(dtype) && std::ranges::any_of(parts, is_wide_integer, &Tensor::dtype)) {
    x = differences_across(parts, along, result_type(dtype, nearest(float64, parts[0])));
    --n;
  } else {
    x = parts.size() == 1 ? std::move(parts[0]) : concat(std::move(parts), along);
  }
  for (; n > 0 && x.shape(along) > 0; --n) {
    Tensor later = sliced(x, along, {1, {}});
    Tensor earlier = sliced(x, along, {0, -1});
    x = dtype == bool_ ? std::move(later) != std::move(earlier)
                       : std::move(later) - std::move(earlier);
  }
  return astype(std::move(x), dtype);
}

}  // namespace plait

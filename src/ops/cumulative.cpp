#include "plait/cumulative.h"

#include "base/fail.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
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
  if (prepend) x = concat({fitted(std::move(*prepend)), x}, along);
  if (append) x = concat({x, fitted(std::move(*append))}, along);

  const auto part = [&](const Slice& slice) {
    std::vector<Index> indices(along, Slice());
    indices.emplace_back(slice);
    return subscript(x, indices);
  };
  for (; n > 0 && x.shape(along) > 0; --n) {
    x = x.dtype() == bool_ ? part({1, {}}) != part({0, -1}) : part({1, {}}) - part({0, -1});
  }
  return x;
}

}  // namespace plait

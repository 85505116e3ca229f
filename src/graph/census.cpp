#include "graph/census.h"

#include <array>
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "graph/evaluate.h"
#include "graph/record.h"

namespace plait::graph {
namespace {

using kernel::Op;

Ref unary(const Operation& operation, Ref x) {
  const Shape shape = x->shape();
  return record(operation, shape, {&x, 1});
}

Ref compared(Op op, Ref a, Ref b) {
  const Shape shape = a->shape();
  std::array inputs{std::move(a), std::move(b)};
  return record({Kind::map, bool_, op}, shape, inputs);
}

/// With `Op::less` whether each element is finite, and with `Op::equal` whether it is infinite.
Ref beside_infinity(Op op, const Ref& x) {
  return compared(op, unary({Kind::map, x->dtype, Op::abs}, x),
                  constant(*x->graph, x->dtype, {}, std::numeric_limits<double>::infinity()));
}

Ref is_nan(const Ref& x) { return compared(Op::not_equal, x, x); }

/// It asks no check of the node's, and counts as no transfer.
Scalar value_of(const Ref& number) {
  evaluate(*number);
  return with_type(number->dtype, [&]<class T>() -> Scalar {
    T value{};
    number->graph->context().backend().download(std::as_writable_bytes(std::span(&value, 1)),
                                                number->storage->memory(),
                                                number->layout.offset * number->bytes());
    return value;
  });
}

/// `op` over all axes, of the mask as integers.
std::int64_t reduced(Op op, Ref mask) {
  if (mask->size == 1) return op == Op::sum ? convert<std::int64_t>(value_of(mask)) : 0;
  const DType dtype = mask->graph->index_dtype();
  const Layout flat = row_major({mask->size});
  Ref numbers = view(unary({Kind::map, dtype, Op::cast}, std::move(mask)),
                     [&](const Layout& layout) { return reshaped(layout, flat.shape); });
  AxisSet all;
  all.insert(0);
  return convert<std::int64_t>(value_of(record({Kind::reduce, dtype, op, all}, {}, {&numbers, 1})));
}

}  // namespace

Census census_of(const Ref& node) {
  if (!is_floating(node->dtype) || node->size == 0) return {};
  if (is_complex(node->dtype)) {
    const Census real = census_of(unary({Kind::real, real_type(node->dtype)}, node));
    const Census imag = census_of(unary({Kind::imag, real_type(node->dtype)}, node));
    return {real.nans + imag.nans, real.infinities + imag.infinities};
  }
  const std::int64_t count = node->size - reduced(Op::sum, beside_infinity(Op::less, node));
  const std::int64_t nans = count == 0 ? 0 : reduced(Op::sum, is_nan(node));
  return {nans, count - nans};
}

std::int64_t first_anomaly(const Ref& node, const Census& census) {
  return reduced(Op::argmax, census.nans > 0 ? is_nan(node) : beside_infinity(Op::equal, node));
}

double element_of(const Ref& node, const Shape& shape, std::int64_t position) {
  const auto pick = [&](const Layout& layout) {
    return Layout{.offset = position_of(broadcast_layout(layout, shape), position)};
  };
  return value_of(copy(view(node, pick))).real();
}

}  // namespace plait::graph

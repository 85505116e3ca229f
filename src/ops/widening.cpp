#include "ops/widening.h"

#include <cmath>

#include "graph/record.h"
#include "plait/autograd.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "tensor/access.h"

namespace plait {
namespace {

/// `high - low` for wide integers of one dtype that are in that order. The subtraction may wrap,
/// but its bits are right for an unsigned integer.
Tensor distance(Tensor high, Tensor low, DType dtype) {
  const DType natural = itemsize(high.dtype()) == 8 ? uint64 : uint32;
  return astype(astype(std::move(high) - std::move(low), natural), dtype);
}

Tensor float_minus_integer(Tensor a, Tensor b, DType dtype) {
  const DType wide = result_type(a.dtype(), dtype);
  const Tensor real = astype(std::move(a), wide);
  // The largest integer is no float, so the cast must saturate at one that is.
  const std::uint64_t largest = iinfo(b.dtype()).max;
  const Tensor whole = minimum(astype(detach(real), b.dtype()), largest - (largest >> 24));
  return astype(difference(whole, std::move(b), wide) + (real - astype(whole, wide)), dtype);
}

}  // namespace

DType precise_type(const Tensor& x) {
  return is_wide_integer(x.dtype()) ? nearest(float64, x) : compute_type(floating(x.dtype()));
}

Tensor difference(Tensor a, Tensor b, DType dtype) {
  const DType left = a.dtype();
  const DType right = b.dtype();
  if ((!is_wide_integer(left) && !is_wide_integer(right)) || is_complex(left) ||
      is_complex(right)) {
    const DType wide = result_type(result_type(left, dtype), right);
    return astype(astype(std::move(a), wide) - astype(std::move(b), wide), dtype);
  }
  if (is_floating(right) || (is_unsigned_integer(left) && is_signed_integer(right)))
    return 0 - difference(std::move(b), std::move(a), dtype);
  if (is_floating(left))
    return astype(float_minus_integer(std::move(a), std::move(b), real_type(dtype)), dtype);
  if (is_signed_integer(left) && is_unsigned_integer(right)) {
    return difference(astype(maximum(a, 0), nearest(uint64, a)), std::move(b), dtype) +
           astype(minimum(a, 0), dtype);
  }
  const Tensor size = distance(maximum(a, b), minimum(a, b), dtype);
  return where(a < b, -size, size);
}

Tensor without_offset(Tensor x, const Axes& axes) {
  const DType dtype = precise_type(x);
  const bool may_round = is_wide_integer(x.dtype()) && itemsize(x.dtype()) >= itemsize(dtype);
  if (!may_round || x.size() == 0) return astype(std::move(x), dtype);
  Tensor least = min(x, axes, keepdims);
  return distance(std::move(x), std::move(least), dtype);
}

Tensor exact_constant(const Scalar& value, graph::Graph& graph) {
  const runtime::Context& context = graph.context();
  const double real = value.real();
  const bool is_whole =
      value.kind() == Scalar::Kind::real && std::trunc(real) == real && std::abs(real) < 0x1p63;
  const Scalar number = is_whole ? Scalar(static_cast<std::int64_t>(real)) : value;
  for (const DType dtype : {context.nearest(int64), context.nearest(uint64)}) {
    if (number.is_integral() && fits(number, dtype))
      return wrap(graph::constant(graph, dtype, {}, number));
  }
  const DType dtype = value.kind() == Scalar::Kind::complex ? complex128 : float64;
  return wrap(graph::constant(graph, context.nearest(dtype), {}, value));
}

}  // namespace plait

// Bringing values to the floating dtype that a formula is computed in, without losing digits first.
#pragma once

#include <utility>

#include "base/dtypes.h"
#include "tensor/promotion.h"

namespace plait {

/// In a floating dtype of at least 32 bits.
inline Tensor widened(Tensor x) {
  const DType wide = compute_type(floating(x.dtype()));
  return astype(std::move(x), wide);
}

/// Whether it has integers that float32 would round.
constexpr bool is_wide_integer(DType dtype) { return is_integer(dtype) && itemsize(dtype) >= 4; }

/// The dtype of `widened(x)`, but for wide integers float64 if the device has it.
DType precise_type(const Tensor& x);

/// `a - b` in a floating dtype. Integers are subtracted before they are rounded, and do not wrap.
Tensor difference(Tensor a, Tensor b, DType dtype);

/// In `precise_type(x)`, for formulas that a constant added along `axes` does not change. Wide
/// integers lose their least one first, so that timestamps keep their spread.
Tensor without_offset(Tensor x, const Axes& axes);

/// A 0-d tensor, in whichever dtype of the device comes closest to the value.
Tensor exact_constant(const Scalar& value, graph::Graph& graph);

}  // namespace plait

// Norms that overflow or underflow only where the result does. They fuse, and never wait for a GPU.
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/direct_access.h"
#include "linalg/matrices.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/detail/alias.h"
#include "plait/elementwise.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/promotion.h"

namespace plait::linalg {
namespace {

/// The largest of sizes, which is zero if there are none; or the least.
Tensor extreme(bool largest, Tensor sizes, const Axes& axes, KeepDims keep = {}) {
  if (largest && sizes.size() == 0) return sum(std::move(sizes), axes, keep);
  return largest ? max(std::move(sizes), axes, keep) : min(std::move(sizes), axes, keep);
}

/// float64 holds the square of any float32, which saves a pass to find the largest.
bool has_wider_squares(const Tensor& x) {
  return real_type(x.dtype()) == float32 && nearest(float64, x) == float64;
}

Tensor float64_squares(const Tensor& x, const Axes& axes) {
  return sum(squared_size(astype(x, is_complex(x.dtype()) ? complex128 : float64)), axes, keepdims);
}

/// The Euclidean norm, if it is known to need no scale. On the CPU a short sum is soon looked at.
std::optional<Tensor> try_unscaled_norm(const Tensor& x, const Axes& axes) {
  if (has_wider_squares(x)) return astype(sqrt(float64_squares(x, axes)), float32);
  if (real_type(x.dtype()) != float64 || is_mapped(x) || !detail::is_small_and_ready(x))
    return std::nullopt;
  Tensor squares = float64_squares(x, axes);
  graph::Bits bits = 0;
  if (squares.size() != 1 || !graph::try_read_element(node_of(squares), 0, true, bits))
    return std::nullopt;
  const auto total = std::bit_cast<double>(bits);
  return total > 0x1p-700 && total < 0x1p700 ? std::optional(sqrt(std::move(squares)))
                                             : std::nullopt;
}

/// The Euclidean norm, the power of two that `x` was divided by, and the norm of that quotient.
Tensors euclidean_parts(const Tensor& x, const Axes& axes) {
  const DType dtype = real_type(x.dtype());
  // The squares of 2^60 numbers within 2^±range add up safely, and `step` brings any into that.
  const int range = dtype == float64 ? 400 : 32;
  const double step = std::ldexp(1.0, dtype == float64 ? 700 : 96);
  const auto scale_for = [&](const Tensor& size) {
    return where(size > std::ldexp(1.0, range), step,
                 where(size < std::ldexp(1.0, -range), 1 / step, ones_like(size)));
  };
  if (has_wider_squares(x)) {
    const Tensor norm = sqrt(float64_squares(x, axes));
    const Tensor scale = scale_for(norm);
    return {astype(norm, dtype), astype(scale, dtype), astype(norm / scale, dtype)};
  }
  const Tensor scale = scale_for(max(largest_part(x), axes, keepdims));
  const Tensor norm = sqrt(sum(squared_size(times_real(x, 1 / scale)), axes, keepdims));
  return {norm * scale, scale, norm};
}

/// The same for another order, where the scale is the size whose power is largest.
Tensors power_parts(const Tensor& x, const Axes& axes, double ord) {
  const Tensor sizes = abs(x);
  Tensor scale = ones({}, {sizes.dtype(), x.device()});
  // Low powers stay in range, and a size counts in them though its ratio to another underflows.
  if (ord > 1 || ord < -0.5) {
    scale = extreme(ord > 0, sizes, axes, keepdims);
    scale = where((scale == 0) | !isfinite(scale), 1, scale);
  }
  const Tensor norm = pow(sum(pow(sizes / scale, ord), axes, keepdims), 1 / ord);
  return {norm * scale, scale, norm};
}

/// The derivative of a norm of `x`. Where it has none, at zeros, it is zero as that of `abs` is.
Tensor norm_slope(const Tensor& x, const Tensor& scale, const Tensor& scaled_norm, double ord) {
  const Tensor is_zero = scaled_norm == 0;
  const Tensor divisor = where(is_zero, 1, scaled_norm);
  if (ord == 2) return times_real(times_real(x, 1 / scale), where(is_zero, 0, 1 / divisor));
  const Tensor is_flat = is_zero | (x == 0);
  const Tensor ratio = where(is_flat, 1, abs(x) / scale / divisor);
  return times_real(sign(x), where(is_flat, 0, pow(ratio, ord - 1)));
}

/// With the axes kept. The derivatives of the parts would overflow, so it has its own.
Tensor rooted_norm(Tensor x, const Axes& axes, double ord) {
  const auto forward = [&](const Tensors& in) {
    return ord == 2 ? euclidean_parts(in[0], axes) : power_parts(in[0], axes, ord);
  };
  if (!x.requires_grad()) {
    std::optional<Tensor> norm = ord == 2 ? try_unscaled_norm(x, axes) : std::nullopt;
    return norm ? std::move(*norm) : forward({std::move(x)})[0];
  }
  const auto backward = [ord](const Tensors& in, const Tensors& out, const Tensors& g) {
    const Tensor scale = detach(out[1]);
    // Only a derivative of this derivative uses the scaled norm.
    const Tensor weight = g[0] + g[2] / scale;
    const Tensor gradient = times_real(norm_slope(in[0], scale, out[2], ord), weight);
    return Tensors{where((weight == 0) & !isfinite(out[2]), 0, gradient)};
  };
  return custom_vjp(forward, backward)({std::move(x)})[0];
}

Tensor norm_of(Tensor x, const Axes& axes, KeepDims keep, double ord) {
  if (std::isinf(ord)) return extreme(ord > 0, abs(std::move(x)), axes, keep);
  if (ord == 0) return sum(x != 0, axes, keep, real_type(x.dtype()));
  if (ord == 1) return sum(abs(std::move(x)), axes, keep);
  if (x.size() == 0) return pow(sum(abs(std::move(x)), axes, keep), 1 / ord);
  // A sum of one element drops the axes.
  return sum(rooted_norm(std::move(x), axes, ord), axes, keep);
}

Tensor finished(Tensor norms, KeepDims keep, DType dtype) {
  return narrowed(keep.keep ? expand_dims(std::move(norms), {-2, -1}) : std::move(norms), dtype);
}

}  // namespace

Tensor vector_norm(Tensor x, const Axes& axes, KeepDims keep, double ord) {
  resolve_axes("vector_norm", axes, x.ndim());
  if (std::isnan(ord)) fail<ValueError>("vector_norm: there is no norm of order NaN");
  const DType dtype = x.dtype();
  return narrowed(norm_of(widened(std::move(x)), axes, keep, ord), dtype);
}

Tensor matrix_norm(Tensor x, KeepDims keep, Norm ord) {
  check_matrices("matrix_norm", x);
  if (ord == Norm::frobenius) return vector_norm(std::move(x), {-2, -1}, keep);
  const DType dtype = x.dtype();
  return finished(sum(svdvals(widened(std::move(x))), -1), keep, dtype);
}

Tensor matrix_norm(Tensor x, KeepDims keep, double ord) {
  check_matrices("matrix_norm", x);
  const double kind = std::abs(ord);
  if (kind != 1 && kind != 2 && !std::isinf(kind))
    fail<ValueError>("matrix_norm: the order must be 1, 2, infinity or a negative of one, not {}",
                     ord);
  const DType dtype = x.dtype();
  x = widened(std::move(x));
  Tensor sizes = kind == 2 ? svdvals(std::move(x)) : sum(abs(std::move(x)), kind == 1 ? -2 : -1);
  return finished(extreme(ord > 0, std::move(sizes), -1), keep, dtype);
}

}  // namespace plait::linalg

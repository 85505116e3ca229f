// Functions of sampled data: interpolation, slopes and covariance.
#include <array>
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/complex.h"
#include "ops/widening.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "plait/sorting.h"
#include "plait/statistics.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

/// Along the last axis.
Tensor part(const Tensor& x, std::int64_t start, std::optional<std::int64_t> stop = {}) {
  return x[{ellipsis, Slice(start, stop)}];
}

/// Each row times the conjugate of each. On the CPU most of one triangle is copied from the other.
Tensor gram_matrix(const Tensor& rows) {
  constexpr std::int64_t kLeastHalved = 320;  // Smaller products would mostly pack their operands.
  const std::int64_t count = rows.shape(0);
  if (std::min(count, rows.shape(1)) < kLeastHalved ||
      !node_of(rows)->graph->context().properties().is_host)
    return matmul(rows, conj(rows).T());
  const Tensor top = rows[Slice(0, count / 2)];
  const Tensor bottom = rows[Slice(count / 2, count)];
  const Tensor corner = matmul(bottom, conj(top).T());
  return concat(
      {concat({gram_matrix(top), conj(corner).T()}, 1), concat({corner, gram_matrix(bottom)}, 1)});
}

/// In at least float32, and with a row for each variable.
Tensor covariance(std::string_view name, Tensor x, double correction) {
  if (x.ndim() > 2) fail<ShapeError>("{}: shape {} has more than two axes", name, x.shape());
  const Shape matrix = joined(Shape::filled(2 - x.ndim(), 1), x.shape());
  const Tensor rows = without_offset(reshape(std::move(x), matrix), 1);
  const Tensor gaps = rows - mean(rows, 1, keepdims);
  return gram_matrix(gaps) / std::max(static_cast<double>(matrix[1]) - correction, 0.0);
}

}  // namespace

Tensor interp(Tensor x, Tensor xp, Tensor fp, std::optional<Scalar> left,
              std::optional<Scalar> right) {
  if (xp.ndim() != 1 || xp.size() == 0 || fp.shape() != xp.shape()) {
    fail<ShapeError>(
        "interp: points of shapes {} and {} are not two vectors of one length above zero",
        xp.shape(), fp.shape());
  }
  check_same_device("interp", *node_of(xp), *node_of(fp));
  check_same_device("interp", *node_of(x), *node_of(xp));
  const DType along = result_type(x.dtype(), xp.dtype());
  if (is_complex(along)) fail_dtype("interp", along);
  const DType dtype = floating(result_type(along, fp.dtype()));
  const DType wide =
      result_type(compute_type(dtype), is_floating(fp.dtype()) ? float32 : precise_type(fp));
  const Tensor at = std::move(x);
  const Tensor known = std::move(xp);
  const Tensor values = std::move(fp);

  const Tensor after = searchsorted(known, at, Side::right);
  const Tensor i = maximum(after - 1, 0);
  const Tensor j = minimum(after, known.size() - 1);
  const Tensor start = primitive::gather(known, i);
  const Tensor first = primitive::gather(values, i);
  const Tensor second = primitive::gather(values, j);
  const Tensor low = astype(first, wide);
  const Tensor high = astype(second, wide);
  const Tensor width =
      where(i == j, 1, difference(primitive::gather(known, j), start, real_type(wide)));
  const Tensor share = where(i == j, 0, difference(at, start, real_type(wide)) / width);
  const Tensor rise = difference(second, first, wide);
  Tensor y = where(isfinite(rise), low + rise * share,
                   where((share == 0) | (low == high), low, low * (1 - share) + high * share));
  if (left) y = where(at < known[0], *left, std::move(y));
  if (right) y = where(at > known[-1], *right, std::move(y));
  return astype(where(isnan(at), std::numeric_limits<double>::quiet_NaN(), std::move(y)), dtype);
}

Tensor gradient(Tensor f, int axis, Operand spacing, int edge_order) {
  const std::int64_t count = f.shape()[resolve_axis("gradient", axis, f.ndim())];
  if (edge_order != 1 && edge_order != 2)
    fail<ValueError>("gradient: the order at the ends is 1 or 2, not {}", edge_order);
  if (count <= edge_order) {
    fail<ShapeError>("gradient: axis {} of {} has fewer than {} samples", axis, f.shape(),
                     edge_order + 1);
  }
  const DType dtype = floating(f.dtype());
  const DType wide = precise_type(f);
  graph::Graph& graph = common_graph("gradient", f, spacing);
  const bool is_even = spacing.is_scalar() || spacing.tensor().ndim() == 0;
  if (!is_even && spacing.tensor().shape() != Shape{count}) {
    fail<ShapeError>("gradient: coordinates of shape {} do not fit {} samples",
                     spacing.tensor().shape(), count);
  }
  const Tensor steps =
      is_even
          ? broadcast_to(as_tensor("gradient", std::move(spacing), real_type(wide), graph),
                         {count - 1})
          : difference(part(spacing.tensor(), 1), part(spacing.tensor(), 0, -1), real_type(wide));

  // The slope of a parabola through three samples is a blend of those of its two chords.
  const Tensor y = moveaxis(std::move(f), axis, -1);
  const Tensor before = part(steps, 0, -1);
  const Tensor after = part(steps, 1);
  const Tensor chords = difference(part(y, 1), part(y, 0, -1), wide) / steps;
  Tensor inside = is_even
                      ? difference(part(y, 2), part(y, 0, -2), wide) / (before * 2)
                      : (part(chords, 0, -1) * after + part(chords, 1) * before) / (before + after);
  const auto end = [&](std::int64_t outer, std::int64_t inner) {
    const auto chord = [&](std::int64_t i) {
      return difference(part(y, i + 1, i + 2), part(y, i, i + 1), wide) / steps[i];
    };
    if (edge_order == 1) return chord(outer);
    return chord(outer) +
           (chord(outer) - chord(inner)) * (steps[outer] / (steps[outer] + steps[inner]));
  };
  Tensors parts{end(0, 1), std::move(inside), end(count - 2, count - 3)};
  for (Tensor& each : parts) each = moveaxis(astype(std::move(each), dtype), -1, axis);
  return concat(std::move(parts), axis);
}

Tensor cov(Tensor x, double correction) {
  const DType dtype = floating(x.dtype());
  return squeeze(astype(covariance("cov", std::move(x), correction), dtype));
}

Tensor corrcoef(Tensor x) {
  const DType dtype = floating(x.dtype());
  const Tensor c = covariance("corrcoef", std::move(x), 1);
  const Tensor deviation = sqrt(real(diagonal(c)));
  const Tensor r = c / expand_dims(deviation, 1) / deviation;
  // Rounding may have gone past one.
  const Tensor re = clip(real(r), -1, 1);
  return squeeze(astype(is_complex(dtype) ? complex::join({re, clip(imag(r), -1, 1)}) : re, dtype));
}

}  // namespace plait

// Functions of sampled data: interpolation, slopes and covariance.
#include <array>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/complex.h"
#include "plait/creation.h"
#include "plait/cumulative.h"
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

/// In at least float32, and with a row for each variable.
Tensor covariance(std::string_view name, Tensor x, double correction) {
  if (x.ndim() > 2) fail<ShapeError>("{}: shape {} has more than two axes", name, x.shape());
  const Shape matrix = joined(Shape::filled(2 - x.ndim(), 1), x.shape());
  const DType wide = compute_type(floating(x.dtype()));
  const Tensor rows = astype(reshape(std::move(x), matrix), wide);
  const Tensor gaps = rows - mean(rows, 1, keepdims);
  return matmul(gaps, conj(gaps).T()) / std::max(static_cast<double>(matrix[1]) - correction, 0.0);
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
  const DType along = result_type(x.dtype(), xp.dtype());
  if (is_complex(along)) fail_dtype("interp", along);
  const DType dtype = floating(result_type(along, fp.dtype()));
  const DType wide = compute_type(dtype);
  // Integers, such as times, are subtracted before they are rounded.
  const DType exact = is_floating(along) ? real_type(wide) : index_dtype(xp);
  const auto [at, known] = as_tensors("interp", std::move(x), std::move(xp), exact);
  const Tensor values = astype(std::move(fp), wide);

  const Tensor after = searchsorted(known, at, Side::right);
  const Tensor i = maximum(after - 1, 0);
  const Tensor j = minimum(after, known.size() - 1);
  const Tensor start = primitive::gather(known, i);
  const Tensor low = primitive::gather(values, i);
  const Tensor high = primitive::gather(values, j);
  const Tensor width = where(i == j, 1, primitive::gather(known, j) - start);
  const Tensor share = where(i == j, 0, astype(at - start, real_type(wide)) / width);
  const Tensor rise = high - low;
  Tensor y = where(isfinite(rise), low + rise * share,
                   where((share == 0) | (low == high), low, low * (1 - share) + high * share));
  if (left) y = where(at < known[0], *left, std::move(y));
  if (right) y = where(at > known[-1], *right, std::move(y));
  return astype(where(isnan(at), at, std::move(y)), dtype);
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
  const DType wide = compute_type(dtype);
  graph::Graph& graph = common_graph("gradient", f, spacing);
  const bool is_even = spacing.is_scalar() || spacing.tensor().ndim() == 0;
  if (!is_even && spacing.tensor().shape() != Shape{count}) {
    fail<ShapeError>("gradient: coordinates of shape {} do not fit {} samples",
                     spacing.tensor().shape(), count);
  }
  if (!is_even && is_unsigned_integer(spacing.tensor().dtype()))
    spacing = astype(spacing.tensor(), graph.index_dtype());
  const Tensor steps =
      broadcast_to(as_tensor("gradient", is_even ? std::move(spacing) : diff(spacing.tensor()),
                             real_type(wide), graph),
                   {count - 1});

  // The slope of a parabola through three samples is a blend of those of its two chords.
  const Tensor y = moveaxis(astype(std::move(f), wide), axis, -1);
  const Tensor before = part(steps, 0, -1);
  const Tensor after = part(steps, 1);
  const Tensor chords = diff(y) / steps;
  Tensor inside = is_even
                      ? (part(y, 2) - part(y, 0, -2)) / (before * 2)
                      : (part(chords, 0, -1) * after + part(chords, 1) * before) / (before + after);
  const auto end = [&](std::int64_t outer, std::int64_t inner) {
    const auto chord = [&](std::int64_t i) {
      return (part(y, i + 1, i + 2) - part(y, i, i + 1)) / steps[i];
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

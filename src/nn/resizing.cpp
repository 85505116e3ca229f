#include <optional>
#include <utility>

#include "nn/checks.h"
#include "nn/windows.h"
#include "ops/subscript.h"
#include "plait/elementwise.h"
#include "plait/nn/layers.h"

namespace plait::nn {
namespace {

/// Samples an axis `share` of the way from the pixels at `left` to the next.
Tensor blended(const Tensor& x, int axis, const Tensor& left, const Tensor& share) {
  return gathered_along(x, axis, left) * (1 - share) +
         gathered_along(x, axis, minimum(left + 1, x.shape(axis) - 1)) * share;
}

/// Where each new pixel's centre lies among the old is a ratio of integers, and so exact.
Tensor stretched(Tensor x, int axis, std::int64_t size, Resize mode) {
  const std::int64_t extent = x.shape(axis);
  if (extent == size) return x;
  const Tensor i = positions(x, size, x.ndim() - 1 - axis);
  if (mode == Resize::nearest && size % extent == 0)
    return repeat(std::move(x), size / extent, axis);
  if (mode == Resize::nearest)
    return gathered_along(std::move(x), axis, floor_divide(i * extent, size));
  const bool is_aligned = mode == Resize::aligned;
  const std::int64_t divisor = is_aligned ? std::max<std::int64_t>(size - 1, 1) : 2 * size;
  const Tensor place = is_aligned ? i * (extent - 1) : maximum((2 * i + 1) * extent - size, 0);
  const Tensor left = floor_divide(place, divisor);
  return blended(x, axis, left, astype(place - left * divisor, x.dtype()) / divisor);
}

/// The new pixels are 1 / factor apart, and so leave out the end of the old.
Tensor magnified(Tensor x, int axis, std::int64_t size, double factor, Resize mode) {
  const std::int64_t last = x.shape(axis) - 1;
  const Tensor i = positions(x, size, x.ndim() - 1 - axis);
  if (mode == Resize::nearest) {
    // Which pixel is nearest at a boundary depends on the rounding, and PyTorch's is float32's.
    const Tensor place = astype(i, last < (1 << 24) ? float32 : nearest(float64, x)) * (1 / factor);
    return gathered_along(std::move(x), axis, minimum(astype(place, i.dtype()), last));
  }
  const Tensor place = maximum((astype(i, nearest(float64, x)) + 0.5) * (1 / factor) - 0.5, 0);
  const Tensor left = minimum(astype(place, i.dtype()), last);
  return blended(x, axis, left, astype(place - left, x.dtype()));
}

Tensor resized(Tensor x, const Sizes& size, Resize mode, std::optional<double> factor) {
  const int rank = x.ndim() - 2;
  if (rank < 1 || element_count(sub_shape(x.shape(), 2, x.ndim())) == 0)
    fail<ShapeError>("interpolate: shape {} has no space after a batch and channels", x.shape());
  const Shape sizes = resolve_sizes("interpolate", "size", size, rank, 1);
  const DType dtype = mode == Resize::nearest ? x.dtype() : floating(x.dtype());
  if (mode != Resize::nearest) x = widened("interpolate", std::move(x));
  for (int axis = x.ndim() - 1; axis >= 2; --axis) {
    const std::int64_t wanted = sizes[axis - 2];
    const bool is_cut = factor && mode != Resize::aligned && wanted != x.shape(axis) &&
                        static_cast<double>(x.shape(axis)) * *factor != static_cast<double>(wanted);
    x = is_cut ? magnified(std::move(x), axis, wanted, *factor, mode)
               : stretched(std::move(x), axis, wanted, mode);
  }
  return astype(std::move(x), dtype);
}

}  // namespace

Tensor interpolate(Tensor x, const Sizes& size, Resize mode) {
  return resized(std::move(x), size, mode, {});
}

Tensor Upsample::operator()(Tensor x) const {
  Shape size;
  for (int axis = 2; axis < x.ndim(); ++axis)
    size.push_back(saturate<std::int64_t>(static_cast<double>(x.shape(axis)) * factor));
  return resized(std::move(x), Sizes(size), mode, factor);
}

}  // namespace plait::nn

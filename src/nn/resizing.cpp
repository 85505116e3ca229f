#include <span>
#include <utility>
#include <vector>

#include "nn/checks.h"
#include "nn/windows.h"
#include "ops/subscript.h"
#include "plait/elementwise.h"
#include "plait/nn/layers.h"

namespace plait::nn {
namespace {

/// The slope of Keys's cubic kernel at one pixel's distance, as PyTorch has it.
constexpr double kCubicSlope = -0.75;

bool is_aligned(Resize mode) { return mode == Resize::aligned || mode == Resize::cubic_aligned; }
bool is_cubic(Resize mode) { return mode == Resize::cubic || mode == Resize::cubic_aligned; }

/// Samples an axis `share` of the way from the pixels at `left` to the next. Those past an edge
/// repeat it.
Tensor blended(const Tensor& x, int axis, const Tensor& left, const Tensor& share, Resize mode) {
  const auto at = [&](int step) {
    return gathered_along(x, axis, clip(left + step, 0, x.shape(axis) - 1));
  };
  const Tensor rest = 1 - share;
  if (!is_cubic(mode)) return at(0) * rest + at(1) * share;
  const auto near = [](const Tensor& t) {
    return ((kCubicSlope + 2) * t - (kCubicSlope + 3)) * t * t + 1;
  };
  const Tensor far = kCubicSlope * share * rest;
  return at(-1) * (far * rest) + at(0) * near(share) + at(1) * near(rest) + at(2) * (far * share);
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
  const std::int64_t divisor = is_aligned(mode) ? std::max<std::int64_t>(size - 1, 1) : 2 * size;
  Tensor place = is_aligned(mode) ? i * (extent - 1) : (2 * i + 1) * extent - size;
  if (mode == Resize::linear) place = maximum(std::move(place), 0);
  const Tensor left = floor_divide(place, divisor);
  return blended(x, axis, left, astype(place - left * divisor, x.dtype()) / divisor, mode);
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
  Tensor place = (astype(i, nearest(float64, x)) + 0.5) * (1 / factor) - 0.5;
  if (mode == Resize::linear) place = maximum(std::move(place), 0);
  const Tensor left = minimum(astype(floor(place), i.dtype()), last);
  return blended(x, axis, left, astype(place - left, x.dtype()), mode);
}

/// There is a factor for each axis of space, or none.
Tensor resized(Tensor x, const Sizes& size, Resize mode, std::span<const double> factors) {
  const int rank = x.ndim() - 2;
  if (rank < 1 || element_count(sub_shape(x.shape(), 2, x.ndim())) == 0)
    fail<ShapeError>("interpolate: shape {} has no space after a batch and channels", x.shape());
  const Shape sizes = resolve_sizes("interpolate", "size", size, rank, 1);
  const DType dtype = mode == Resize::nearest ? x.dtype() : floating(x.dtype());
  if (mode != Resize::nearest) x = widened("interpolate", std::move(x));
  for (int axis = x.ndim() - 1; axis >= 2; --axis) {
    const std::int64_t wanted = sizes[axis - 2];
    const bool is_cut =
        !factors.empty() && !is_aligned(mode) && wanted != x.shape(axis) &&
        static_cast<double>(x.shape(axis)) * factors[axis - 2] != static_cast<double>(wanted);
    x = is_cut ? magnified(std::move(x), axis, wanted, factors[axis - 2], mode)
               : stretched(std::move(x), axis, wanted, mode);
  }
  return astype(std::move(x), dtype);
}

}  // namespace

Tensor interpolate(Tensor x, const Sizes& size, Resize mode) {
  return resized(std::move(x), size, mode, {});
}

Tensor Upsample::forward(Tensor x) const {
  const std::size_t rank = std::max(x.ndim() - 2, 0);
  if (factors.size() != 1 && factors.size() != rank)
    fail<ValueError>("interpolate: {} factors do not fit shape {}", factors.size(), x.shape());
  const auto each = factors.size() == rank ? factors : std::vector(rank, factors[0]);
  Shape size;
  for (int axis = 2; axis < x.ndim(); ++axis)
    size.push_back(saturate<std::int64_t>(static_cast<double>(x.shape(axis)) * each[axis - 2]));
  return resized(std::move(x), Sizes(size), mode, each);
}

}  // namespace plait::nn

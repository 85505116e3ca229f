#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "nn/checks.h"
#include "nn/windows.h"
#include "ops/subscript.h"
#include "plait/autograd.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

Axes last_axes(int count) {
  Shape axes;
  for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
  return Axes(axes);
}

/// For each window, the row-major position among its taps of the first that is not padding.
Tensor first_inside(const Windows& windows, const Tensor& taps) {
  const int rank = windows.rank();
  Tensor first = positions(taps, 1, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const Tensor start = positions(taps, taps.shape(axis - 2 * rank), 2 * rank - 1 - axis);
    first = std::move(first) * windows.kernel[axis] +
            maximum(windows.padding[axis].before - start * windows.stride[axis], 0);
  }
  return first;
}

/// Over the last axes. The first of equal maxima gets all of the gradient, unless it is the padding
/// of `windows`.
Tensor first_max(Tensor x, int count, const std::optional<Windows>& windows = {}) {
  tape::Entry entry(x);
  if (entry) {
    entry.set(
        [count, windows](const tape::Visit& visit) {
          const Tensor& taps = visit.saved[0];
          Tensor first = argmax(taps, last_axes(count), keepdims);
          if (windows && std::ranges::any_of(windows->padding, &Padding::before))
            first = maximum(std::move(first), first_inside(*windows, taps));
          const Tensor each = primitive::iota(
              taps.device(), sub_shape(taps.shape(), taps.ndim() - count, taps.ndim()));
          return Tensors{where(each == first, reshape(visit.gradient(), first.shape()), 0)};
        },
        x);
  }
  return entry.finish(max(detach(std::move(x)), last_axes(count)));
}

Windows windows_for(std::string_view name, int rank, const Tensor& x, const Sizes& kernel,
                    const PoolOptions& options) {
  check_spatial(name, x, rank);
  Windows windows{resolve_sizes(name, "kernel", kernel, rank, 1),
                  resolve_sizes(name, "stride", options.stride.value_or(kernel), rank, 1),
                  Shape::filled(rank, 1)};
  const Shape padding = resolve_sizes(name, "padding", options.padding, rank, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t before = padding[axis];
    const std::int64_t stride = windows.stride[axis];
    if (2 * before > windows.kernel[axis]) {
      fail<ValueError>("{}: a padding of {} is more than half of a kernel of {}", name, before,
                       windows.kernel[axis]);
    }
    const std::int64_t extent = x.shape(axis - rank);
    const std::int64_t room = extent + 2 * before - windows.kernel[axis];
    // A window that hangs over the end must still begin inside.
    const std::int64_t last = ceil_div(std::max<std::int64_t>(room, 0), stride) * stride;
    const bool hangs = options.ceil_mode && last < extent + before && room > -stride;
    windows.padding.push_back({before, before + (hangs ? last - room : 0)});
  }
  return windows;
}

Tensor max_pool(std::string_view name, int rank, Tensor x, const Sizes& kernel,
                const PoolOptions& options) {
  const DType dtype = x.dtype();
  if (is_complex(dtype) || dtype == bool_) fail_dtype(name, dtype);
  const Scalar lowest =
      is_integer(dtype) ? Scalar(iinfo(dtype).min) : -std::numeric_limits<double>::infinity();
  const Windows windows = windows_for(name, rank, x, kernel, options);
  return first_max(windows.over(name, std::move(x), lowest), rank, windows);
}

Tensor avg_pool(std::string_view name, int rank, Tensor x, const Sizes& kernel,
                const PoolOptions& options) {
  const Windows windows = windows_for(name, rank, x, kernel, options);
  const Shape shape = x.shape();
  const DType dtype = floating(x.dtype());
  Tensor total = sum(windows.over(name, widened(name, std::move(x)), 0), last_axes(rank));
  Tensor count = ones({}, {total.dtype(), total.device()});
  for (int axis = 0; axis < rank; ++axis) {
    const auto [before, after] = windows.padding[axis];
    const std::int64_t margin = options.count_include_pad ? before : 0;
    if (after == margin) {
      count = std::move(count) * windows.kernel[axis];
      continue;
    }
    const Tensor start =
        positions(total, total.shape(axis - rank), rank - 1 - axis) * windows.stride[axis] - before;
    const std::int64_t end = shape[shape.size() - rank + axis] + margin;
    count =
        std::move(count) * (minimum(start + windows.kernel[axis], end) - maximum(start, -margin));
  }
  return astype(std::move(total) / std::move(count), dtype);
}

/// Pools one axis, counted from the end, to `size`. Window `i` runs from floor(i * extent / size)
/// up to ceil((i + 1) * extent / size).
Tensor adapted(Tensor x, int axis, std::int64_t size, bool is_max) {
  const std::int64_t extent = x.shape(axis);
  if (extent % size == 0) {
    Shape shape = x.shape();
    shape[x.ndim() + axis] = extent / size;
    shape.insert(x.ndim() + axis, size);
    Tensor taps = moveaxis(reshape(std::move(x), shape), axis, -1);
    return is_max ? first_max(std::move(taps), 1) : mean(std::move(taps), -1);
  }
  const Tensor i = positions(x, size, -axis);
  const Tensor start = floor_divide(i * extent, size);
  const Tensor end = floor_divide((i + 1) * extent + (size - 1), size);
  const Tensor wanted = start + positions(x, ceil_div(extent, size) + 1, 0);
  const int along = x.ndim() + axis;
  Tensor taps = gathered_along(expand_dims(std::move(x), -1), along, minimum(wanted, end - 1));
  if (is_max) return first_max(std::move(taps), 1);
  return sum(where(wanted < end, std::move(taps), 0), -1) / squeeze(end - start, -1);
}

Tensor adaptive_pool(std::string_view name, int rank, Tensor x, const Sizes& size, bool is_max) {
  check_spatial(name, x, rank);
  const Shape sizes = resolve_sizes(name, "size", size, rank, 1);
  const DType dtype = is_max ? x.dtype() : floating(x.dtype());
  if (!is_max) x = widened(name, std::move(x));
  for (int axis = -1; axis >= -rank; --axis) {
    if (x.shape(axis) == 0) fail<ShapeError>("{}: there is nothing to pool in {}", name, x.shape());
    x = adapted(std::move(x), axis, sizes[rank + axis], is_max);
  }
  return astype(std::move(x), dtype);
}

}  // namespace

Tensor max_pool1d(Tensor x, const Sizes& kernel, const PoolOptions& options) {
  return max_pool("max_pool1d", 1, std::move(x), kernel, options);
}
Tensor max_pool2d(Tensor x, const Sizes& kernel, const PoolOptions& options) {
  return max_pool("max_pool2d", 2, std::move(x), kernel, options);
}
Tensor max_pool3d(Tensor x, const Sizes& kernel, const PoolOptions& options) {
  return max_pool("max_pool3d", 3, std::move(x), kernel, options);
}
Tensor avg_pool1d(Tensor x, const Sizes& kernel, const PoolOptions& options) {
  return avg_pool("avg_pool1d", 1, std::move(x), kernel, options);
}
Tensor avg_pool2d(Tensor x, const Sizes& kernel, const PoolOptions& options) {
  return avg_pool("avg_pool2d", 2, std::move(x), kernel, options);
}
Tensor avg_pool3d(Tensor x, const Sizes& kernel, const PoolOptions& options) {
  return avg_pool("avg_pool3d", 3, std::move(x), kernel, options);
}

Tensor adaptive_max_pool1d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_max_pool1d", 1, std::move(x), size, true);
}
Tensor adaptive_max_pool2d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_max_pool2d", 2, std::move(x), size, true);
}
Tensor adaptive_avg_pool1d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_avg_pool1d", 1, std::move(x), size, false);
}
Tensor adaptive_avg_pool2d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_avg_pool2d", 2, std::move(x), size, false);
}

}  // namespace plait::nn

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "nn/checks.h"
#include "nn/taps.h"
#include "ops/subscript.h"
#include "plait/autograd.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

using kernel::Op;

/// Over the last axis. The first of equal maxima gets all of the gradient.
Tensor first_max(Tensor x) {
  tape::Entry entry(x);
  if (entry) {
    entry.set(
        [](const tape::Visit& visit) {
          const Tensor& taps = visit.saved[0];
          const Tensor is_first = positions(taps, taps.shape(-1), 0) == argmax(taps, -1, keepdims);
          return Tensors{where(is_first, expand_dims(visit.gradient(), -1), 0)};
        },
        x);
  }
  return entry.finish(max(detach(std::move(x)), -1));
}

Scalar lowest_of(DType dtype) {
  return is_integer(dtype) ? Scalar(iinfo(dtype).min) : -std::numeric_limits<double>::infinity();
}

/// For each window, the number of the first tap that is its maximum and is not padding.
Tensor chosen_taps(std::string_view name, const Windows& windows, Tensor x, const Tensor& maxima) {
  const int rank = windows.rank();
  const std::int64_t count = element_count(windows.kernel);
  const Tensor taps = windows.over(name, std::move(x), lowest_of(maxima.dtype()));
  const Tensor wanted = reshape(maxima, joined(maxima.shape(), Shape::filled(rank, 1)));
  Tensor first = fold_taps(Op::minimum, windows.kernel, [&](const Tap& tap) {
    const Tensor value = tap.of(taps);
    return where((value == wanted) | isnan(value), tap.number(taps), count);
  });
  if (std::ranges::any_of(windows.padding, &Padding::before)) {
    Tensor inside = positions(taps, 1, 0);
    for (int axis = 0; axis < rank; ++axis) {
      const Tensor start = positions(taps, maxima.shape(axis - rank), rank - 1 - axis);
      Tensor outside = maximum(windows.padding[axis].before - start * windows.stride[axis], 0);
      if (const std::int64_t step = windows.dilation[axis]; step > 1)
        outside = floor_divide(std::move(outside) + (step - 1), step);
      inside = std::move(inside) * windows.kernel[axis] + std::move(outside);
    }
    first = maximum(std::move(first), std::move(inside));
  }
  const DType narrow = count <= std::numeric_limits<std::int8_t>::max() ? int8 : first.dtype();
  return astype(std::move(first), narrow);
}

Tensor fold_windows(std::string_view name, Op op, const Windows& windows, Tensor x,
                    const Scalar& fill) {
  const Tensor taps = windows.over(name, detach(std::move(x)), fill);
  return fold_taps(op, windows.kernel, [&](const Tap& tap) { return tap.of(taps); });
}

Tensor window_sums(std::string_view name, const Windows& windows, Tensor x) {
  tape::Entry entry(x);
  if (entry) {
    entry.set([name, windows](const tape::Visit& visit) {
      return Tensors{spread(name, windows, visit.input_shape(0), visit.gradient())};
    });
  }
  return entry.finish(fold_windows(name, Op::add, windows, std::move(x), 0));
}

Windows windows_for(std::string_view name, int rank, const Tensor& x, const Sizes& kernel,
                    const PoolOptions& options) {
  check_spatial(name, x, rank);
  Windows windows{resolve_sizes(name, "kernel", kernel, rank, 1),
                  resolve_sizes(name, "stride", options.stride.value_or(kernel), rank, 1),
                  resolve_sizes(name, "dilation", options.dilation, rank, 1)};
  const Shape padding = resolve_sizes(name, "padding", options.padding, rank, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t before = padding[axis];
    const std::int64_t stride = windows.stride[axis];
    if (2 * before > windows.kernel[axis]) {
      fail<ValueError>("{}: a padding of {} is more than half of a kernel of {}", name, before,
                       windows.kernel[axis]);
    }
    const std::int64_t extent = x.shape(axis - rank);
    const std::int64_t room = extent + 2 * before - windows.span(axis);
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
  const Windows windows = windows_for(name, rank, x, kernel, options);
  tape::Entry entry(x);
  const Tensor saved = entry ? x : Tensor();
  Tensor maxima = fold_windows(name, Op::maximum, windows, std::move(x), lowest_of(dtype));
  if (entry) {
    entry.set(
        [name, windows](const tape::Visit& visit) {
          return Tensors{
              spread(name, windows, visit.input_shape(0), widened(visit.gradient()),
                     chosen_taps(name, windows, detach(visit.saved[0]), visit.saved[1]))};
        },
        saved, maxima);
  }
  return entry.finish(std::move(maxima));
}

Tensor avg_pool(std::string_view name, int rank, Tensor x, const Sizes& kernel,
                const PoolOptions& options) {
  const Windows windows = windows_for(name, rank, x, kernel, options);
  if (windows.dilation != Shape::filled(rank, 1))
    fail<ValueError>("{}: an average takes no dilation", name);
  const Shape shape = x.shape();
  const DType dtype = floating(x.dtype());
  Tensor total = window_sums(name, windows, widened(name, std::move(x)));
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
    return is_max ? first_max(std::move(taps)) : mean(std::move(taps), -1);
  }
  const Tensor i = positions(x, size, -axis);
  const Tensor start = floor_divide(i * extent, size);
  const Tensor end = floor_divide((i + 1) * extent + (size - 1), size);
  const Tensor wanted = start + positions(x, ceil_div(extent, size) + 1, 0);
  const int along = x.ndim() + axis;
  Tensor taps = gathered_along(expand_dims(std::move(x), -1), along, minimum(wanted, end - 1));
  if (is_max) return first_max(std::move(taps));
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
Tensor adaptive_max_pool3d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_max_pool3d", 3, std::move(x), size, true);
}
Tensor adaptive_avg_pool1d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_avg_pool1d", 1, std::move(x), size, false);
}
Tensor adaptive_avg_pool2d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_avg_pool2d", 2, std::move(x), size, false);
}
Tensor adaptive_avg_pool3d(Tensor x, const Sizes& size) {
  return adaptive_pool("adaptive_avg_pool3d", 3, std::move(x), size, false);
}

}  // namespace plait::nn

// Adding values up by a key.
#include "ops/binning.h"

#include <cmath>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/subscript.h"
#include "ops/widening.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/cumulative.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/sorting.h"
#include "plait/statistics.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {
namespace {

Tensor flat(Tensor x) { return reshape(std::move(x), {-1}); }

AxisSet first_axis() {
  AxisSet first;
  first.insert(0);
  return first;
}

void check_weights(std::string_view name, const Tensor& weights, const Tensor& x) {
  if (!weights.has_value()) return;
  if (weights.shape() != x.shape())
    fail<ShapeError>("{}: weights of shape {} do not fit shape {}", name, weights.shape(),
                     x.shape());
  check_same_device(name, *node_of(x), *node_of(weights));
}

/// The keys are below `count`.
Tensor weighed(Tensor keys, Tensor weights, std::int64_t count) {
  const DType dtype = total_type(weights);
  const DType wide = scatter_add_type(dtype);
  Tensor column = reshape(astype(std::move(weights), wide), {keys.size(), 1});
  return astype(flat(summed_by_key(std::move(column), std::move(keys), count)), dtype);
}

/// The least and the largest, which are waited for.
template <class T>
std::pair<T, T> range_of(const Tensor& x) {
  const auto ends = stack({min(x), max(x)}).to_vector<T>();
  return {ends[0], ends[1]};
}

/// Where the outer bins end. Unbounded ones are for edges that may have been rounded inwards.
enum class Ends : std::uint8_t { closed, half_open, unbounded };

/// Of edges that are evenly spaced.
struct Spacing {
  double low;
  double bins_per_unit;
};

/// Nothing unless rounding can put a value no further than one bin from its own.
std::optional<Spacing> spacing_of(double low, double high, std::int64_t bins, DType dtype) {
  constexpr double kLeastUlps = 64;
  const auto limits = finfo(dtype);
  const double width = (high - low) / static_cast<double>(bins);
  const double reach = std::max(std::abs(low), std::abs(high));
  if (width < kLeastUlps * std::max(limits.eps * reach, limits.smallest_normal) ||
      reach > limits.max / kLeastUlps || bins >= std::numeric_limits<std::int32_t>::max())
    return std::nullopt;
  return Spacing{low, 1 / width};
}

/// `searchsorted(edges, values, Side::right)`, but that a NaN comes before the first edge.
Tensor edges_up_to(const Tensor& values, const Tensor& edges, Spacing spacing) {
  const Tensor estimate = (astype(values, edges.dtype()) - spacing.low) * spacing.bins_per_unit;
  const Tensor bin = clip(astype(estimate, int32), 0, edges.size() - 2);
  const auto is_reached = [&](const Slice& part) {
    const Tensor edge = gathered_along(edges[part], 0, astype(bin, index_dtype(values)));
    return astype(values >= edge, int32);
  };
  return astype(bin + is_reached(Slice(0, -1)) + is_reached(Slice(1, {})), index_dtype(values));
}

Tensor counted(Tensor x, const Tensor& edges, Tensor weights, Ends ends,
               std::optional<Spacing> spacing = {}) {
  check_weights("histogram", weights, x);
  const std::int64_t bins = edges.size() - 1;
  const Tensor values = flat(detach(std::move(x)));
  // A GPU sorts the keys of a sum in any case.
  if (spacing && !weights.has_value() && node_of(values)->graph->context().properties().is_host)
    weights = ones(values.shape(), {index_dtype(values), values.device()});
  if (weights.has_value()) {
    // What is out of range goes to a bin before the others, or to one after.
    Tensor keys =
        spacing ? edges_up_to(values, edges, *spacing) : searchsorted(edges, values, Side::right);
    if (ends == Ends::closed) keys = where(values == edges[-1], bins, std::move(keys));
    if (ends == Ends::unbounded) keys = clip(std::move(keys), 1, bins);
    return weighed(std::move(keys), std::move(weights), bins + 2)[Slice(1, -1)];
  }
  const Tensor sorted = sort(values);
  if (ends == Ends::unbounded) {
    return diff(searchsorted(sorted, edges[Slice(1, -1)]), 0, 1, full({}, 0, sorted.device()),
                full({}, sorted.size(), sorted.device()));
  }
  const Side side = ends == Ends::closed ? Side::right : Side::left;
  return diff(concat({searchsorted(sorted, edges[Slice(0, -1)]),
                      searchsorted(sorted, edges[Slice(-1, {})], side)}));
}

Histogram finished(Tensor counts, Tensor edges, const Tensor& widths,
                   const HistogramOptions& options) {
  if (options.density) counts = counts / widths / sum(counts);
  return {std::move(counts), std::move(edges)};
}

}  // namespace

DType scatter_add_type(DType dtype) {
  return is_floating(dtype) ? compute_type(dtype) : itemsize(dtype) < 4 ? int32 : dtype;
}

Tensor rows_at(Tensor matrix, Tensor rows) {
  tape::Entry entry(matrix);
  if (entry) {
    Shape axes;
    for (int axis = 0; axis <= rows.ndim(); ++axis) axes.push_back(axis);
    entry.set(tape::Take{row_major(matrix.shape()), first_axis(), axes}, rows);
  }
  return entry.finish(
      primitive::gather(detach(std::move(matrix)).T(), expand_dims(std::move(rows), -1)));
}

void set_rows(Tensor& matrix, Tensor rows, Tensor values) {
  primitive::scatter(matrix, row_major(matrix.shape()), first_axis(), std::move(rows),
                     std::move(values));
}

Tensor summed_by_key(Tensor values, Tensor keys, std::int64_t count) {
  Tensor sums = zeros({count, values.shape(1)}, {values.dtype(), values.device()});
  primitive::scatter(sums, row_major(sums.shape()), first_axis(), std::move(keys),
                     std::move(values), primitive::ScatterMode::add);
  return sums;
}

Tensor bincount(Tensor x, Tensor weights, std::int64_t minlength) {
  if (is_floating(x.dtype())) fail<DTypeError>("bincount: it counts integers, not {}", x.dtype());
  if (x.ndim() != 1) fail<ShapeError>("bincount: shape {} is not that of a vector", x.shape());
  if (minlength < 0) fail<ValueError>("bincount: a minlength of {} is negative", minlength);
  check_weights("bincount", weights, x);
  const DType index = index_dtype(x);
  Tensor keys = astype(std::move(x), index);
  std::int64_t count = minlength;
  if (keys.size() > 0) {
    const auto [least, largest] = range_of<std::int64_t>(keys);
    if (least < 0) fail<ValueError>("bincount: {} is negative", least);
    count = std::max(count, std::min(largest, kMaxElements) + 1);
  }
  check_shape("bincount", {count});
  if (!weights.has_value()) weights = ones(keys.shape(), {index, keys.device()});
  return weighed(std::move(keys), std::move(weights), count);
}

Histogram histogram(Tensor x, std::int64_t bins, const HistogramOptions& options) {
  if (is_complex(x.dtype())) fail_dtype("histogram", x.dtype());
  if (bins < 1 || bins >= kMaxElements)
    fail<ValueError>("histogram: there cannot be {} bins", bins);
  auto [low, high] = options.range  ? *options.range
                     : x.size() > 0 ? range_of<double>(x)
                                    : std::pair(0.0, 1.0);
  if (!std::isfinite(low) || !std::isfinite(high) || low > high) {
    fail<ValueError>("histogram: there is no finite range from {} to {}{}", low, high,
                     options.range ? "" : "; give one");
  }
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  // A narrower float might round an integer out of the range.
  const DType dtype = is_floating(x.dtype()) ? compute_type(x.dtype()) : nearest(float64, x);
  const Tensor edges = linspace(low, high, bins + 1, {dtype, x.device()});
  const bool holds_all = !options.range && !is_floating(x.dtype());
  if (!is_wide_integer(x.dtype()) || dtype == float64) {
    const Ends ends = holds_all ? Ends::unbounded : Ends::closed;
    const std::optional<Spacing> spacing = spacing_of(low, high, bins, dtype);
    return finished(counted(std::move(x), edges, options.weights, ends, spacing), edges,
                    diff(edges), options);
  }
  // No float of this device tells the integers apart, so it gets the first integer of each bin.
  const Tensor exact = linspace(low, high, bins + 1, {float64, "cpu"});
  const Tensor whole = concat({ceil(exact[Slice(0, -1)]), floor(exact[Slice(-1, {})]) + 1});
  const Tensor starts = converted(whole, x.dtype(), x.device());
  const Tensor width = full({}, (high - low) / static_cast<double>(bins), {dtype, x.device()});
  const Ends ends = holds_all ? Ends::unbounded : Ends::half_open;
  return finished(counted(std::move(x), starts, options.weights, ends), edges, width, options);
}

Histogram histogram(Tensor x, Tensor edges, const HistogramOptions& options) {
  if (is_complex(result_type(x.dtype(), edges.dtype()))) fail_dtype("histogram", complex64);
  check_same_device("histogram", *node_of(x), *node_of(edges));
  if (edges.ndim() != 1 || edges.size() < 2)
    fail<ShapeError>("histogram: edges of shape {} make no bins", edges.shape());
  if (!all(edges[Slice(1, {})] >= edges[Slice(0, -1)]).item<bool>())
    fail<ValueError>("histogram: the edges must rise");
  Tensor counts = counted(std::move(x), edges, options.weights, Ends::closed);
  const Tensor widths = diff(edges);
  return finished(std::move(counts), std::move(edges), widths, options);
}

}  // namespace plait

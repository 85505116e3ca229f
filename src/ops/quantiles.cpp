#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/calls.h"
#include "ops/subscript.h"
#include "ops/widening.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "plait/sorting.h"
#include "plait/statistics.h"
#include "tensor/access.h"
#include "tensor/mapping.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

enum class Nans : bool { win, are_left_out };

/// Shorter rows are sorted as fast as they are searched.
constexpr std::int64_t kLeastSelectedLength = 4096;

/// On a GPU, which must be waited for to learn how much lies near the quantile.
constexpr std::int64_t kLeastBracketedLength = 1 << 21;

/// A quantile's place in so large a sample is within this margin of where it belongs, but for one
/// time in a million. About 4% of a row then remains to be sorted.
constexpr std::int64_t kSampleSize = 1 << 14;
constexpr std::int64_t kSampleMargin = 320;

/// The rows of a matrix in order, from column `first` on.
struct Sorted {
  Tensor rows;
  std::int64_t first = 0;
};

/// Of a sole row, the values between two of a sample's, if places `first` and the next are among
/// them.
std::optional<Sorted> bracketed(const Tensor& rows, std::int64_t first) {
  const Tensor row = rows[0];
  const Tensor sample = sort(row[Slice({}, {}, row.size() / kSampleSize | 1)]);
  const auto middle =
      static_cast<std::int64_t>(static_cast<double>(first) / static_cast<double>(row.size()) *
                                static_cast<double>(sample.size()));
  const Tensor low = middle < kSampleMargin ? min(row) : sample[middle - kSampleMargin];
  const Tensor high =
      middle + kSampleMargin >= sample.size() ? max(row) : sample[middle + kSampleMargin];
  const Tensor count_below = count_nonzero(row < low);
  Tensor between = row[(low <= row) & (row <= high)];
  const auto below = count_below.item<std::int64_t>();
  if (first < below || first + 2 > below + between.size()) return std::nullopt;
  return Sorted{expand_dims(sort(std::move(between)), 0), below};
}

/// As much of the sorted rows as the quantiles need, if every element counts.
Sorted sorted_around(const Tensor& rows, const std::vector<double>& fractions) {
  const std::int64_t length = rows.shape(1);
  if (itemsize(rows.dtype()) < 4 || rows.requires_grad() || is_mapped(rows) ||
      length < kLeastSelectedLength || fractions.size() != 1) {
    return {sort(rows)};
  }
  const auto place = static_cast<std::int64_t>(fractions[0] * static_cast<double>(length - 1));
  const std::int64_t first = std::min(place, length - 2);
  const runtime::Context& context = node_of(rows)->graph->context();
  if (context.properties().selects) return {wrap(graph::select(node_of(rows), {first, 2})), first};
  // In float32 the device would round the place otherwise.
  if (rows.shape(0) == 1 && length >= kLeastBracketedLength && context.has(float64)) {
    eval(rows);
    if (std::optional<Sorted> part = bracketed(rows, first)) return std::move(*part);
  }
  return {sort(rows)};
}

/// Each row begins with `count` numbers. `fractions` has a first axis.
Tensor picked(const Sorted& part, const Tensor& count, const Tensor& fractions, Between method) {
  const Tensor& sorted = part.rows;
  const Tensor last = maximum(count - 1, 0);
  const Tensor place = fractions * astype(last, fractions.dtype());
  const auto at = [&](const Tensor& position) {
    return gathered_along(sorted, 1, minimum(astype(position, last.dtype()), last) - part.first);
  };
  if (method == Between::lower) return at(floor(place));
  if (method == Between::higher) return at(ceil(place));
  if (method == Between::nearest) return at(round(place));
  const DType dtype = floating(sorted.dtype());
  const DType wide = precise_type(sorted);
  const Tensor below = at(floor(place));
  const Tensor above = at(ceil(place));
  const Tensor low = astype(below, wide);
  const Tensor share = method == Between::midpoint ? full_like(place, 0.5, wide)
                                                   : astype(place - floor(place), wide);
  if (!is_floating(sorted.dtype())) {
    // Halfway between integers of opposite signs their digits cancel, and their sum cannot wrap.
    return astype(where((share == 0.5) & (below < 0) & (above > 0), astype(below + above, wide) / 2,
                        low + difference(above, below, wide) * share),
                  dtype);
  }
  const Tensor high = astype(above, wide);
  // The first form is exact between equal numbers, and the second neither overflows nor minds an
  // infinity.
  const Tensor gap = high - low;
  return astype(where(isfinite(gap), low + gap * share,
                      where(low == high, low, low * (1 - share) + high * share)),
                dtype);
}

Tensor quantiles(std::string_view name, Nans nans, Tensor x, const std::vector<double>& fractions,
                 const Axes& axes, KeepDims keep, Between method) {
  if (is_complex(x.dtype())) fail_dtype(name, x.dtype());
  for (const double fraction : fractions) {
    if (std::isnan(fraction) || fraction < 0 || fraction > 1)
      fail<ValueError>("{}: a fraction of {} is not from 0 to 1", name, fraction);
  }
  const AxisSet reduced = resolve_axes(name, axes, x.ndim());
  Shape shape{std::ssize(fractions)};
  Shape kept;
  Shape joined_axes;
  Shape matrix{1, 1};
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const bool is_reduced = reduced.contains(axis);
    (is_reduced ? joined_axes : kept).push_back(axis);
    matrix[is_reduced ? 1 : 0] *= x.shape(axis);
    if (!is_reduced || keep.keep) shape.push_back(is_reduced ? 1 : x.shape(axis));
  }
  const Device device = x.device();
  if (x.size() == 0) return full(shape, kNan, {floating(x.dtype()), device});

  const Tensor rows = reshape(permute_dims(std::move(x), joined(kept, joined_axes)), matrix);
  const Sorted sorted = nans == Nans::win ? sorted_around(rows, fractions) : Sorted{sort(rows)};
  const Tensor count = nans == Nans::win ? full({}, matrix[1], device)
                                         : count_nonzero(!isnan(sorted.rows), 1, keepdims);
  Tensor result =
      picked(sorted, count, asarray(fractions, {nearest(float64, rows), device}), method);
  if (nans == Nans::win && is_floating(rows.dtype())) {
    const bool is_whole = sorted.rows.shape() == matrix;
    const Tensor largest =
        is_whole ? sorted.rows[{Slice(), Slice(-1, {})}] : max(rows, 1, keepdims);
    if (!is_whole) eval(largest);  // So that the result does not keep the rows alive.
    result = where(isnan(largest), kNan, std::move(result));
  }
  return reshape(std::move(result).T(), shape);
}

}  // namespace

Tensor quantile(Tensor x, const std::vector<double>& fractions, const Axes& axes, KeepDims keep,
                Between method) {
  return quantiles("quantile", Nans::win, std::move(x), fractions, axes, keep, method);
}

Tensor nanquantile(Tensor x, const std::vector<double>& fractions, const Axes& axes, KeepDims keep,
                   Between method) {
  return quantiles("nanquantile", Nans::are_left_out, std::move(x), fractions, axes, keep, method);
}

Tensor quantile(Tensor x, double fraction, const Axes& axes, KeepDims keep, Between method) {
  return quantile(std::move(x), std::vector{fraction}, axes, keep, method)[0];
}

Tensor nanquantile(Tensor x, double fraction, const Axes& axes, KeepDims keep, Between method) {
  return nanquantile(std::move(x), std::vector{fraction}, axes, keep, method)[0];
}

Tensor median(Tensor x, const Axes& axes, KeepDims keep) {
  return quantiles("median", Nans::win, std::move(x), {0.5}, axes, keep, Between::linear)[0];
}

Tensor nanmedian(Tensor x, const Axes& axes, KeepDims keep) {
  return quantiles("nanmedian", Nans::are_left_out, std::move(x), {0.5}, axes, keep,
                   Between::linear)[0];
}

}  // namespace plait

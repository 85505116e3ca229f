// NumPy's everyday functions beyond the standard. They are composites, and so fuse and have
// gradients on every device. Integers give the default float wherever the result is a fraction.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "plait/reduction.h"

namespace plait {

// The reductions that leave NaNs out. Of nothing but NaNs a sum is 0, a product 1, and the rest
// NaN.

Tensor nansum(Tensor x, const Axes& axes = {}, KeepDims keep = {}, std::optional<DType> dtype = {});
Tensor nanprod(Tensor x, const Axes& axes = {}, KeepDims keep = {},
               std::optional<DType> dtype = {});
Tensor nanmean(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor nanvar(Tensor x, const Axes& axes = {}, KeepDims keep = {}, double correction = 0);
Tensor nanstd(Tensor x, const Axes& axes = {}, KeepDims keep = {}, double correction = 0);
Tensor nanmin(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor nanmax(Tensor x, const Axes& axes = {}, KeepDims keep = {});

/// Nothing but NaN gives IndexError, as an index out of range does.
Tensor nanargmin(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor nanargmax(Tensor x, const Axes& axes = {}, KeepDims keep = {});

/// By default an infinity becomes the dtype's largest number of its sign.
Tensor nan_to_num(Tensor x, double nan = 0, std::optional<double> posinf = {},
                  std::optional<double> neginf = {});

/// log(sum(exp(x))), without overflow.
Tensor logsumexp(Tensor x, const Axes& axes = {}, KeepDims keep = {});

struct Tolerance {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Whether abs(a - b) <= atol + rtol * abs(b). An infinity is close only to itself.
Tensor isclose(Operand a, Operand b, const Tolerance& tolerance = {});
/// Waits for the answer.
bool allclose(Operand a, Operand b, const Tolerance& tolerance = {});

/// What a quantile is when it falls between two elements.
enum class Between : std::uint8_t { linear, lower, higher, midpoint, nearest };

/// With several fractions the result has a first axis for them. Any NaN gives NaN, as does an empty
/// axis. Throws ValueError for a fraction outside [0, 1].
Tensor quantile(Tensor x, double fraction, const Axes& axes = {}, KeepDims keep = {},
                Between method = Between::linear);
Tensor quantile(Tensor x, const std::vector<double>& fractions, const Axes& axes = {},
                KeepDims keep = {}, Between method = Between::linear);
Tensor nanquantile(Tensor x, double fraction, const Axes& axes = {}, KeepDims keep = {},
                   Between method = Between::linear);
Tensor nanquantile(Tensor x, const std::vector<double>& fractions, const Axes& axes = {},
                   KeepDims keep = {}, Between method = Between::linear);
Tensor median(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor nanmedian(Tensor x, const Axes& axes = {}, KeepDims keep = {});

/// How often each of 0, 1, 2 and so on is in a vector of integers, or the sum of its `weights`. It
/// waits for the least and the largest, and throws ValueError if any is negative.
Tensor bincount(Tensor x, Tensor weights = {}, std::int64_t minlength = 0);

struct Histogram {
  Tensor counts;
  Tensor edges;
};

struct HistogramOptions {
  /// For bins of equal width. By default it is that of the values, which are then waited for.
  std::optional<std::pair<double, double>> range = {};
  Tensor weights = {};
  bool density = false;  ///< Whether to scale the counts to an area of one.
};

/// Each bin has its lower edge, and the last its upper one too. Throws ValueError if the range is
/// not finite, or if the edges, which are waited for, fall anywhere.
Histogram histogram(Tensor x, std::int64_t bins = 10, const HistogramOptions& options = {});
Histogram histogram(Tensor x, Tensor edges, const HistogramOptions& options = {});

/// The broken line through (xp, fp), where `xp` rises, at `x`. Outside it, `left` and `right`, or
/// by default the ends of `fp`.
Tensor interp(Tensor x, Tensor xp, Tensor fp, std::optional<Scalar> left = {},
              std::optional<Scalar> right = {});

/// The slope of samples along an axis: by central differences inside, and at the ends by one-sided
/// ones of order 1 or 2. `spacing` is a number, or a vector of the samples' coordinates.
Tensor gradient(Tensor f, int axis, Operand spacing = 1, int edge_order = 1);

/// Of variables that are the rows of a matrix. The divisor is the count less `correction`.
Tensor cov(Tensor x, double correction = 1);
Tensor corrcoef(Tensor x);

}  // namespace plait

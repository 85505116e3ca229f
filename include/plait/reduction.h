// Reductions, over all axes unless told which. An axis out of range or named twice throws
// ShapeError.
#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait {

/// Whether the reduced axes stay, with an extent of one.
struct KeepDims {
  bool keep = false;
};
inline constexpr KeepDims keepdims{true};

/// Bools and integers give int64 or uint64. With a `dtype`, the elements are first cast to it.
/// 16-bit floats are accumulated in float32, and rounded once.
Tensor sum(Tensor x, const Axes& axes = {}, KeepDims keep = {}, std::optional<DType> dtype = {});
Tensor prod(Tensor x, const Axes& axes = {}, KeepDims keep = {}, std::optional<DType> dtype = {});

/// Bools and integers give the default float. The mean of nothing is NaN.
Tensor mean(Tensor x, const Axes& axes = {}, KeepDims keep = {});

/// The divisor is the count less `correction`. If that is not above zero the result is NaN.
Tensor var(Tensor x, const Axes& axes = {}, KeepDims keep = {}, double correction = 0);
/// Write `plait::std(x)`: without the prefix the name is taken by the namespace.
Tensor std(Tensor x, const Axes& axes = {}, KeepDims keep = {}, double correction = 0);

/// Any NaN gives NaN. These and the next two throw ShapeError if the axes hold no elements.
Tensor min(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor max(Tensor x, const Axes& axes = {}, KeepDims keep = {});

/// The position of the first best element or NaN, in row-major order over the axes.
Tensor argmin(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor argmax(Tensor x, const Axes& axes = {}, KeepDims keep = {});

Tensor count_nonzero(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor any(Tensor x, const Axes& axes = {}, KeepDims keep = {});
Tensor all(Tensor x, const Axes& axes = {}, KeepDims keep = {});

}  // namespace plait

#include "plait/reduction.h"

#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/complex.h"
#include "ops/widening.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {
namespace {

using kernel::Op;

/// With more elements than this, the error of a float32 mean times their count may overflow.
constexpr double kMaxCorrectedCount = 1 << 20;

/// A reduction's axes, resolved against a shape.
class Reduction {
 public:
  Reduction(std::string_view name, const Tensor& x, const Axes& axes, KeepDims keep)
      : name_(name), axes_(resolve_axes(name, axes, x.ndim())) {
    for (int axis = 0; axis < x.ndim(); ++axis) {
      const bool reduced = axes_.contains(axis);
      if (reduced) count_ *= x.shape()[axis];
      if (!reduced || keep.keep) shape_.push_back(reduced ? 1 : x.shape()[axis]);
    }
  }

  /// How many elements go into each result.
  double count() const { return static_cast<double>(count_); }

  /// `identity` is the result for no elements, if there is one.
  Tensor apply(Op op, Tensor x, std::optional<Scalar> identity = {}) const {
    if (count_ == 0 && !identity) {
      fail<ShapeError>("{}: there is nothing to reduce in shape {}", name_, x.shape());
    }
    if (is_complex(x.dtype()) && op != Op::sum && op != Op::complex_prod)
      fail_dtype(name_, x.dtype());
    if (count_ == 0 && identity)
      return tape::constant_of({&x, 1}, full(shape_, *identity, {x.dtype(), x.device()}));
    if (count_ == 1) {
      Tensor only = reshape(std::move(x), shape_);
      return finds_position(op) ? where(std::move(only), 0, 0) : std::move(only);
    }
    if (op != Op::sum || !is_complex(x.dtype())) {
      return primitive::reduce(op, std::move(x), axes_, shape_);
    }
    const auto [re, im] = complex::split(std::move(x));
    return complex::join(
        {primitive::reduce(op, re, axes_, shape_), primitive::reduce(op, im, axes_, shape_)});
  }

 private:
  std::string_view name_;
  AxisSet axes_;
  Shape shape_;
  std::int64_t count_ = 1;
};

Tensor accumulate(Op op, Tensor x, const Axes& axes, KeepDims keep, std::optional<DType> asked) {
  const Reduction reduction(info(op).name, x, axes, keep);
  const DType dtype = asked.value_or(total_type(x));
  const DType accumulator = accumulator_type(dtype, x);
  Tensor wide = astype(astype(std::move(x), dtype), accumulator);
  const Op kernel_op = op == Op::prod && is_complex(dtype) ? Op::complex_prod : op;
  return astype(reduction.apply(kernel_op, std::move(wide), op == Op::sum ? 0 : 1), dtype);
}

Tensor average(const Reduction& reduction, Tensor x, double divisor) {
  Tensor total = reduction.apply(Op::sum, std::move(x), 0);
  if (!is_complex(total.dtype())) return std::move(total) / divisor;
  const auto [re, im] = complex::split(std::move(total));
  return complex::join({re / divisor, im / divisor});
}

/// Of wide integers, on a device without float64. An estimate is corrected by the sum of the
/// integers' distances from it, which is exact however often it wraps on the way.
Tensor corrected_mean(const Reduction& reduction, const Tensor& x, const Axes& axes) {
  const Tensor estimate =
      astype(sum(astype(x, float32), axes, keepdims) / reduction.count(), x.dtype());
  const Tensor rest = reduction.apply(Op::sum, astype(x - estimate, index_dtype(x)), 0);
  return astype(reshape(estimate, rest.shape()), float32) +
         astype(rest, float32) / reduction.count();
}

/// In the precise type. Subtracting the mean first avoids the cancellation of the one-pass formula.
Tensor variance(std::string_view name, Tensor x, const Axes& axes, KeepDims keep,
                double correction) {
  const Reduction reduction(name, x, axes, keep);
  const Tensor wide = without_offset(std::move(x), axes);
  const DType dtype = wide.dtype();
  const Tensor gap = wide - mean(wide, axes, keepdims);
  const double divisor = reduction.count() - correction;
  return average(reduction, is_complex(dtype) ? square(real(gap)) + square(imag(gap)) : gap * gap,
                 divisor > 0 ? divisor : std::numeric_limits<double>::quiet_NaN());
}

Tensor pick(Op op, Tensor x, const Axes& axes, KeepDims keep) {
  const Reduction reduction(info(op).name, x, axes, keep);
  return reduction.apply(op, std::move(x));
}

}  // namespace

Tensor sum(Tensor x, const Axes& axes, KeepDims keep, std::optional<DType> dtype) {
  return accumulate(Op::sum, std::move(x), axes, keep, dtype);
}

Tensor prod(Tensor x, const Axes& axes, KeepDims keep, std::optional<DType> dtype) {
  return accumulate(Op::prod, std::move(x), axes, keep, dtype);
}

Tensor mean(Tensor x, const Axes& axes, KeepDims keep) {
  const Reduction reduction("mean", x, axes, keep);
  const DType dtype = floating(x.dtype());
  const DType wide = precise_type(x);
  if (is_wide_integer(x.dtype()) && wide != float64 && reduction.count() <= kMaxCorrectedCount)
    return astype(corrected_mean(reduction, std::exchange(x, {}), axes), dtype);
  return astype(average(reduction, astype(std::move(x), wide), reduction.count()), dtype);
}

Tensor var(Tensor x, const Axes& axes, KeepDims keep, double correction) {
  const DType dtype = real_type(floating(x.dtype()));
  return astype(variance("var", std::move(x), axes, keep, correction), dtype);
}

Tensor std(Tensor x, const Axes& axes, KeepDims keep, double correction) {
  const DType dtype = real_type(floating(x.dtype()));
  return astype(sqrt(variance("std", std::move(x), axes, keep, correction)), dtype);
}

Tensor min(Tensor x, const Axes& axes, KeepDims keep) {
  return pick(Op::min, std::move(x), axes, keep);
}
Tensor max(Tensor x, const Axes& axes, KeepDims keep) {
  return pick(Op::max, std::move(x), axes, keep);
}

Tensor argmin(Tensor x, const Axes& axes, KeepDims keep) {
  return pick(Op::argmin, std::move(x), axes, keep);
}

Tensor argmax(Tensor x, const Axes& axes, KeepDims keep) {
  return pick(Op::argmax, std::move(x), axes, keep);
}

Tensor count_nonzero(Tensor x, const Axes& axes, KeepDims keep) {
  const Reduction reduction("count_nonzero", x, axes, keep);
  const DType dtype = index_dtype(x);
  return reduction.apply(Op::sum, astype(astype(std::move(x), bool_), dtype), 0);
}

Tensor any(Tensor x, const Axes& axes, KeepDims keep) {
  const Reduction reduction("any", x, axes, keep);
  return reduction.apply(Op::max, astype(std::move(x), bool_), false);
}

Tensor all(Tensor x, const Axes& axes, KeepDims keep) {
  const Reduction reduction("all", x, axes, keep);
  return reduction.apply(Op::min, astype(std::move(x), bool_), true);
}

}  // namespace plait

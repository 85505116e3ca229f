// Functions that must mind NaNs and infinities.
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/complex.h"
#include "ops/subscript.h"
#include "ops/widening.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/statistics.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Reduction = Tensor (*)(Tensor, const Axes&, KeepDims);

/// Also refuses bad axes, in the name of the function that was called.
Tensor filled(std::string_view name, const Tensor& x, const Axes& axes, double value) {
  resolve_axes(name, axes, x.ndim());
  return is_floating(x.dtype()) ? where(isnan(x), value, x) : x;
}

/// The sum of the numbers over their count less `correction`, or NaN if that is not above zero.
Tensor averaged(Tensor terms, const Tensor& x, const Axes& axes, KeepDims keep, double correction) {
  const Tensor count =
      astype(count_nonzero(!isnan(x), axes, keep), real_type(terms.dtype())) - correction;
  return where(count > 0, sum(std::move(terms), axes, keep) / where(count > 0, count, 1), kNan);
}

Tensor variance(std::string_view name, const Tensor& x, const Axes& axes, KeepDims keep,
                double correction) {
  const Tensor numbers = without_offset(filled(name, x, axes, 0), axes);
  const Tensor gap = where(isnan(x), 0, numbers - averaged(numbers, x, axes, keepdims, 0));
  return averaged(real(gap * conj(gap)), x, axes, keep, correction);
}

Tensor extreme(std::string_view name, Reduction pick, double worst, const Tensor& x,
               const Axes& axes, KeepDims keep) {
  Tensor best = pick(filled(name, x, axes, worst), axes, keep);
  return is_floating(x.dtype()) ? where(all(isnan(x), axes, keep), kNan, std::move(best)) : best;
}

Tensor position_of(std::string_view name, const Tensor& best, const Tensor& x, const Axes& axes,
                   KeepDims keep) {
  const Tensor is_best = x == best;
  const std::int64_t count = best.size() == 0 ? 1 : x.size() / best.size();
  const Tensor position = where(any(is_best, axes, keep), argmax(is_best, axes, keep), count);
  return checked(text("{} of nothing but NaN", name), zeros({count}, {bool_, x.device()}), 0,
                 position, position.size() > 0);
}

}  // namespace

Tensor nansum(Tensor x, const Axes& axes, KeepDims keep, std::optional<DType> dtype) {
  return sum(filled("nansum", std::exchange(x, {}), axes, 0), axes, keep, dtype);
}

Tensor nanprod(Tensor x, const Axes& axes, KeepDims keep, std::optional<DType> dtype) {
  return prod(filled("nanprod", std::exchange(x, {}), axes, 1), axes, keep, dtype);
}

Tensor nanmean(Tensor x, const Axes& axes, KeepDims keep) {
  const Tensor own = std::move(x);
  Tensor numbers = filled("nanmean", own, axes, 0);
  if (!is_floating(own.dtype())) return mean(std::move(numbers), axes, keep);
  return astype(averaged(widened(std::move(numbers)), own, axes, keep, 0), own.dtype());
}

Tensor nanvar(Tensor x, const Axes& axes, KeepDims keep, double correction) {
  const DType dtype = real_type(floating(x.dtype()));
  return astype(variance("nanvar", std::exchange(x, {}), axes, keep, correction), dtype);
}

Tensor nanstd(Tensor x, const Axes& axes, KeepDims keep, double correction) {
  const DType dtype = real_type(floating(x.dtype()));
  return astype(sqrt(variance("nanstd", std::exchange(x, {}), axes, keep, correction)), dtype);
}

Tensor nanmin(Tensor x, const Axes& axes, KeepDims keep) {
  return extreme("nanmin", min, kInfinity, std::exchange(x, {}), axes, keep);
}

Tensor nanmax(Tensor x, const Axes& axes, KeepDims keep) {
  return extreme("nanmax", max, -kInfinity, std::exchange(x, {}), axes, keep);
}

Tensor nanargmin(Tensor x, const Axes& axes, KeepDims keep) {
  const Tensor own = detach(std::move(x));
  return position_of("nanargmin", min(filled("nanargmin", own, axes, kInfinity), axes, keepdims),
                     own, axes, keep);
}

Tensor nanargmax(Tensor x, const Axes& axes, KeepDims keep) {
  const Tensor own = detach(std::move(x));
  return position_of("nanargmax", max(filled("nanargmax", own, axes, -kInfinity), axes, keepdims),
                     own, axes, keep);
}

Tensor nan_to_num(Tensor x, double nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  if (!is_floating(x.dtype())) return x;
  const double largest = finfo(x.dtype()).max;
  const auto mended = [&](const Tensor& t) {
    return where(isnan(t), nan,
                 where(t == kInfinity, posinf.value_or(largest),
                       where(t == -kInfinity, neginf.value_or(-largest), t)));
  };
  if (!is_complex(x.dtype())) return mended(std::exchange(x, {}));
  const auto [re, im] = complex::split(std::move(x));
  return complex::join({mended(re), mended(im)});
}

Tensor logsumexp(Tensor x, const Axes& axes, KeepDims keep) {
  const DType dtype = floating(x.dtype());
  if (is_complex(dtype)) fail_dtype("logsumexp", dtype);
  resolve_axes("logsumexp", axes, x.ndim());
  const Tensor wide = widened(std::move(x));
  if (wide.size() == 0) return astype(log(sum(wide, axes, keep)), dtype);
  const Tensor top = max(detach(wide), axes, keepdims);
  const Tensor shift = where(isfinite(top), top, 0);
  const Tensor rest = log(sum(exp(wide - shift), axes, keep));
  return astype(rest + reshape(shift, rest.shape()), dtype);
}

Tensor isclose(Operand a, Operand b, const Tolerance& tolerance) {
  const DType own = promote(a, b);
  graph::Graph& graph = common_graph("isclose", a, b);
  const auto has_floats = [](const Operand& x) {
    return !x.is_scalar() && is_floating(x.tensor().dtype());
  };
  const bool has_both = has_floats(a) && has_floats(b);
  const bool has_either = has_floats(a) || has_floats(b);
  const bool is_weak = has_either && (a.is_scalar() || b.is_scalar());
  const DType dtype = has_both || is_weak
                          ? compute_type(own)
                          : graph.context().nearest(is_complex(own) ? complex128 : float64);
  // Beside floats a scalar is first rounded as they were. Integers are never rounded.
  const auto tensor = [&](Operand given) {
    if (!given.is_scalar()) return detach(std::move(given).tensor());
    return is_weak ? as_tensor("isclose", std::move(given), own, graph)
                   : exact_constant(given.scalar(), graph);
  };
  const Tensor x = tensor(std::move(a));
  const Tensor y = tensor(std::move(b));
  broadcast("isclose", x.shape(), y.shape());
  const Tensor allowed = abs(astype(y, dtype)) * tolerance.rtol + tolerance.atol;
  const Tensor is_close =
      ((abs(difference(x, y, dtype)) <= allowed) & isfinite(astype(y, dtype))) | (x == y);
  return tolerance.equal_nan ? is_close | (isnan(x) & isnan(y)) : is_close;
}

bool allclose(Operand a, Operand b, const Tolerance& tolerance) {
  return all(isclose(std::move(a), std::move(b), tolerance)).item<bool>();
}

}  // namespace plait

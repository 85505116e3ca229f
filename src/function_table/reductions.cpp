// The rows of reductions, running totals and statistics.
#include "base/fail.h"
#include "function_table/families.h"
#include "plait/cumulative.h"
#include "plait/reduction.h"
#include "plait/statistics.h"

namespace plait::rows {
namespace {

constexpr Traits kMethod{.is_method = true};
constexpr Traits kExactMethod{.use = Use::compared, .is_method = true};
constexpr Traits kAwaited{.timing = Timing::awaited};

/// In NumPy's order, with the dtype before the flag.
template <auto function>
Tensor total(Tensor x, const Axes& axes, std::optional<DType> dtype, KeepDims keep) {
  return function(std::move(x), axes, keep, dtype);
}

/// The standard's `correction` is NumPy's `ddof`.
template <auto function>
Tensor spread(Tensor x, const Axes& axes, double correction, KeepDims keep, double ddof) {
  if (correction != 0 && ddof != 0) fail<DTypeError>("give ddof or correction, not both");
  return function(std::move(x), axes, keep, correction + ddof);
}

Tensor close_within(Operand a, Operand b, double rtol, double atol, bool equal_nan) {
  return isclose(std::move(a), std::move(b), {rtol, atol, equal_nan});
}

Tensor count_keys(Tensor x, std::optional<Tensor> weights, std::int64_t minlength) {
  return bincount(std::move(x), std::move(weights).value_or(Tensor()), minlength);
}

}  // namespace

std::vector<Function> reduction_rows() {
  return {
      row(total<sum>, "sum(x, axis=None, dtype=None, *, keepdims=False)",
          "The sum over the given axes, or all. Bools and integers give 64-bit integers.", kMethod),
      row(total<prod>, "prod(x, axis=None, dtype=None, *, keepdims=False)",
          "The product over the given axes, or all. Bools and integers give 64-bit integers.",
          kMethod),
      row(mean, "mean(x, axis=None, *, keepdims=False)",
          "The mean over the given axes, or all. Integers give the default float.", kMethod),
      row(spread<var>, "var(x, axis=None, *, correction=0.0, keepdims=False, ddof=0.0)",
          "The variance. The divisor is the count less `correction`, or `ddof`.", kMethod),
      row(spread<plait::std>, "std(x, axis=None, *, correction=0.0, keepdims=False, ddof=0.0)",
          "The standard deviation: the root of `var`.", kMethod),
      row(min, "min(x, axis=None, *, keepdims=False)",
          "The least element over the given axes, or all. Any NaN gives NaN.", kMethod),
      row(max, "max(x, axis=None, *, keepdims=False)",
          "The greatest element over the given axes, or all. Any NaN gives NaN.", kMethod),
      row(argmin, "argmin(x, axis=None, *, keepdims=False)",
          "The position of the first least element or NaN.", kExactMethod),
      row(argmax, "argmax(x, axis=None, *, keepdims=False)",
          "The position of the first greatest element or NaN.", kExactMethod),
      row(count_nonzero, "count_nonzero(x, axis=None, *, keepdims=False)",
          "How many elements are not zero.", kExactMethod),
      row(any, "any(x, axis=None, *, keepdims=False)", "Whether any element is not zero.",
          kExactMethod),
      row(all, "all(x, axis=None, *, keepdims=False)", "Whether no element is zero.", kExactMethod),
  };
}

std::vector<Function> cumulative_rows() {
  return {
      row(cumulative_sum, "cumulative_sum(x, axis=None, *, dtype=None, include_initial=False)",
          "Running sums along an axis, which may be left out for a vector.", kAwaited),
      row(cumulative_prod, "cumulative_prod(x, axis=None, *, dtype=None, include_initial=False)",
          "Running products along an axis, which may be left out for a vector.", kAwaited),
  };
}

std::vector<Function> statistics_rows() {
  return {
      row(total<nansum>, "nansum(x, axis=None, dtype=None, *, keepdims=False)",
          "`sum`, without the NaNs."),
      row(total<nanprod>, "nanprod(x, axis=None, dtype=None, *, keepdims=False)",
          "`prod`, without the NaNs."),
      row(nanmean, "nanmean(x, axis=None, *, keepdims=False)", "`mean`, without the NaNs."),
      row(spread<nanvar>, "nanvar(x, axis=None, *, correction=0.0, keepdims=False, ddof=0.0)",
          "`var`, without the NaNs."),
      row(spread<nanstd>, "nanstd(x, axis=None, *, correction=0.0, keepdims=False, ddof=0.0)",
          "`std`, without the NaNs."),
      row(nanmin, "nanmin(x, axis=None, *, keepdims=False)", "`min`, without the NaNs."),
      row(nanmax, "nanmax(x, axis=None, *, keepdims=False)", "`max`, without the NaNs."),
      row(nanargmin, "nanargmin(x, axis=None, *, keepdims=False)",
          "`argmin`, without the NaNs. Reading one of only NaNs raises.", {Use::compared}),
      row(nanargmax, "nanargmax(x, axis=None, *, keepdims=False)",
          "`argmax`, without the NaNs. Reading one of only NaNs raises.", {Use::compared}),
      row(nan_to_num, "nan_to_num(x, *, nan=0.0, posinf=None, neginf=None)",
          "A copy without NaNs or infinities. By default those become 0, and the dtype's limits."),
      row(logsumexp, "logsumexp(x, axis=None, *, keepdims=False)",
          "`log(sum(exp(x)))`, without overflow.", kMethod),
      row(close_within, "isclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False)",
          "Whether `abs(a - b) <= atol + rtol * abs(b)`, for each pair.",
          {Use::compared, Timing::awaited}),
      row(median, "median(x, axis=None, *, keepdims=False)",
          "The middle element, or the mean of the middle two.", kAwaited),
      row(nanmedian, "nanmedian(x, axis=None, *, keepdims=False)", "`median`, without the NaNs.",
          kAwaited),
      row(count_keys, "bincount(x, weights=None, minlength=0)",
          "How often each of 0, 1, 2 and so on is in a vector, or the sum of its weights.",
          kAwaited),
  };
}

}  // namespace plait::rows

#include "io/checked_cast.h"

#include <cmath>
#include <limits>

#include "base/dtypes.h"
#include "base/fail.h"
#include "io/arrays.h"
#include "io/numbers.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/print.h"
#include "plait/reduction.h"

namespace plait::io {
namespace {

/// How many bits of a whole number it holds, without the sign.
int digits_of(DType dtype) {
  switch (real_type(dtype)) {
    case bool_: return 1;
    case float16: return 11;
    case bfloat16: return 8;
    case float32: return std::numeric_limits<float>::digits;
    case float64: return std::numeric_limits<double>::digits;
    default: return 8 * itemsize(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  }
}

bool always_fits(DType from, DType to) {
  if (is_floating(from))
    return is_floating(to) &&
           (from == float16 || (digits_of(to) >= digits_of(from) && to != float16));
  return digits_of(to) >= digits_of(from) && !(is_signed_integer(from) && is_unsigned_integer(to));
}

/// Which elements of `x` its cast `y` does not stand for.
Tensor misfits(const Tensor& x, Tensor y) {
  if (is_floating(x.dtype()) && is_floating(y.dtype())) return isinf(y) & isfinite(x);
  if (is_complex(y.dtype())) y = real(y);
  Tensor changed = astype(y, x.dtype()) != x;
  if (y.dtype() == bool_) return changed;
  // A cast there and back hides an integer that wraps around, and a float that saturates.
  if (is_integer(x.dtype()) && is_integer(y.dtype())) return changed | ((x < 0) != (y < 0));
  const Tensor floats = astype(is_floating(x.dtype()) ? x : y, float64);
  const double limit = std::ldexp(1.0, digits_of(is_floating(x.dtype()) ? y.dtype() : x.dtype()));
  return changed | (floats >= limit) | (floats < -limit);
}

std::string spelled(const Tensor& element) {
  if (is_complex(element.dtype())) return to_string(element);
  Pieces bytes(element);
  return to_string(number_at(element.dtype(), &bytes.next().front()));
}

}  // namespace

Tensor checked_cast(const Tensor& x, const Destination& to) {
  Tensor y = astype(x, to.dtype);
  if (always_fits(x.dtype(), to.dtype) || !any(misfits(x, y)).item<bool>()) return y;
  fail<ValueError>(
      "load: {} holds {}, which {} cannot; load it as {}, and cast with astype if that is meant",
      to.subject, spelled(x[misfits(x, y)][0]), to.dtype, x.dtype());
}

}  // namespace plait::io

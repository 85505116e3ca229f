#include "quantized/float8.h"

#include <cmath>
#include <limits>
#include <utility>

#include "plait/elementwise.h"

namespace plait::quantized {
namespace {

constexpr int kSign = 0x80;
constexpr int kNotANumber = 0x7f;

/// Of the smallest normal number.
int least_exponent(int fraction_bits) { return 2 - (1 << (6 - fraction_bits)); }

/// The least magnitude that is not finite.
int first_special(int fraction_bits) { return fraction_bits == 2 ? 0x7c : kNotANumber; }

/// Between neighbours whose exponent is `steps` above the least.
Tensor spacing_at(const Tensor& steps, int fraction_bits) {
  return astype(1 << steps, float32) * std::ldexp(1, least_exponent(fraction_bits) - fraction_bits);
}

}  // namespace

Tensor from_float8(const Tensor& bytes, int fraction_bits) {
  using Limits = std::numeric_limits<double>;
  const Tensor bits = astype(bytes, int32);
  const Tensor magnitude = bits & (kSign - 1);
  const Tensor steps = maximum(magnitude >> fraction_bits, 1) - 1;
  Tensor x =
      astype(magnitude - (steps << fraction_bits), float32) * spacing_at(steps, fraction_bits);
  const int special = first_special(fraction_bits);
  x = where(magnitude >= special, Limits::quiet_NaN(), std::move(x));
  if (special != kNotANumber) x = where(magnitude == special, Limits::infinity(), std::move(x));
  return where(bits >= kSign, -x, x);
}

Tensor to_float8(const Tensor& x, int fraction_bits) {
  constexpr int kExponentPastAll = 16;
  const Tensor magnitude = minimum(abs(x), std::ldexp(1, kExponentPastAll));
  // Should the logarithm fall on the wrong side of a power of two, the code is still the same.
  const int least = least_exponent(fraction_bits);
  const Tensor steps = astype(floor(log2(maximum(magnitude, std::ldexp(1, least)))), int32) - least;
  const Tensor code =
      (maximum(steps, 0) << fraction_bits) +
      astype(round(magnitude / spacing_at(maximum(steps, 0), fraction_bits)), int32);
  const Tensor bits = where(isnan(x), kNotANumber, minimum(code, first_special(fraction_bits)));
  return astype(where(signbit(x), bits | kSign, bits), uint8);
}

}  // namespace plait::quantized

// The functions of real_maths.inc for float64, on the vectors of each instruction set.
#if defined(PLAIT_DOUBLE_MATHS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_DOUBLE_MATHS_INL_H
#undef PLAIT_DOUBLE_MATHS_INL_H
#else
#define PLAIT_DOUBLE_MATHS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE::wide {

using Real = double;
using Int = std::int64_t;
#include "backend/cpu/simd/real_vectors.inc"

#define PLAIT_MATHS_INLINE HWY_INLINE
#include "backend/cpu/simd/real_maths.inc"
#undef PLAIT_MATHS_INLINE

/// Adding it rounds to an integer, and leaves that in the low bits.
inline constexpr double kShift = 0x1.8p52;

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
inline constexpr double kLn2High = 0x1.62e42feep-1;  // NOLINT(modernize-use-std-numbers)
inline constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

HWY_INLINE Exponential split_exponential(Floats x) {
  const Floats shifted = MulAdd(x, splat(std::numbers::log2e), splat(kShift));
  const Floats n = Sub(shifted, splat(kShift));
  const Floats r = NegMulAdd(n, splat(kLn2Low), NegMulAdd(n, splat(kLn2High), x));
  // Taylor's series, with its even and odd terms side by side.
  const Floats square = Mul(r, r);
  const Floats even =
      polynomial(square, 1. / 479001600, 1. / 3628800, 1. / 40320, 1. / 720, 1. / 24, 1. / 2);
  const Floats odd =
      polynomial(square, 1. / 6227020800, 1. / 39916800, 1. / 362880, 1. / 5040, 1. / 120, 1. / 6);
  return {Sub(bits_of(shifted), bits_of(splat(kShift))), MulAdd(square, MulAdd(r, odd, even), r)};
}

/// Not of a subnormal, which one plus a number never is.
HWY_INLINE Logarithm split_logarithm(Floats x) {
  // x = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Ints bits = bits_of(x);
  const Ints exponent = ShiftRight<52>(Sub(bits, bits_of(splat(std::numbers::sqrt2 / 2))));
  const Floats f = Sub(from_bits(Sub(bits, ShiftLeft<52>(exponent))), splat(1.0));
  const Floats n = Sub(from_bits(Add(exponent, bits_of(splat(kShift)))), splat(kShift));
  // log(1 + f) is 2 atanh(s), for s = f / (2 + f).
  const Floats inverse = Div(splat(1.0), Add(f, splat(2.0)));
  const Floats s = Mul(f, inverse);
  const Floats series = polynomial(Mul(s, s), 2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11,
                                   2. / 9, 2. / 7, 2. / 5, 2. / 3);
  return {n, f, MulSub(Mul(Mul(s, inverse), inverse), series, inverse)};
}

}  // namespace plait::cpu::HWY_NAMESPACE::wide
HWY_AFTER_NAMESPACE();

#endif

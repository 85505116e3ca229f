// float32 exponentials, logarithms, and what is built from them. Each is right for every input,
// special values included. The polynomials are minimax fits.
//
// This is included where Floats and Ints are vectors (hot_maths-inl.h), and where they record what
// is done to them (jit/maths.cpp). So interpreted and assembled kernels round alike.

using Real = float;
using Int = std::int32_t;
#include "backend/cpu/simd/real_maths.inc"

inline constexpr float kLog2E = std::numbers::log2e_v<float>;

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693145751953125F;  // NOLINT(modernize-use-std-numbers)
inline constexpr float kLn2Low = 1.42860682e-6F;

PLAIT_MATHS_INLINE Exponential split_exponential(Floats x) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
  const Floats shift = splat(0x1.8p23F);
  const Floats shifted = MulAdd(x, splat(kLog2E), shift);
  const Floats n = Sub(shifted, shift);
  const Floats r = NegMulAdd(n, splat(kLn2Low), NegMulAdd(n, splat(kLn2High), x));
  const Floats tail =
      polynomial(r, 0.00138825073F, 0.00836659595F, 0.0416672006F, 0.166665435F, 0.49999997F);
  return {Sub(bits_of(shifted), bits_of(shift)), MulAdd(Mul(r, r), tail, r)};
}

PLAIT_MATHS_INLINE Floats exp_of_any(Floats x) {
  // Results that vanish are never computed, since underflow is slow on some processors.
  const auto vanishes = Lt(x, splat(-104.0F));
  const auto [exponent, fraction] = split_exponential(at_most(IfThenZeroElse(vanishes, x), 89));
  // Scaled in two steps, so that each factor is a normal number even where the result is not.
  const Ints both = Add(exponent, splat(2 * 127));
  const Ints half = ShiftRight<1>(both);
  const Floats scale = from_bits(ShiftLeft<23>(half));
  const Floats rest = from_bits(ShiftLeft<23>(Sub(both, half)));
  return IfThenZeroElse(vanishes, Mul(MulAdd(fraction, scale, scale), rest));
}

PLAIT_MATHS_INLINE Logarithm split_logarithm(Floats x) {
  const auto subnormal = Lt(x, splat(Limits::min()));
  const Ints bits = bits_of(IfThenElse(subnormal, Mul(x, splat(0x1p23F)), x));
  // x = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Ints exponent = ShiftRight<23>(Sub(bits, splat(0x3f3504f3)));
  const Floats f = Sub(from_bits(Sub(bits, ShiftLeft<23>(exponent))), splat(1.0F));
  return {Sub(to_floats(exponent), IfThenElseZero(subnormal, splat(23.0F))), f,
          polynomial(f, 0.087348409F, -0.143075213F, 0.149179742F, -0.165705085F, 0.199620724F,
                     -0.250017554F, 0.333339512F, -0.499999911F)};
}

PLAIT_MATHS_INLINE Floats log(Floats x) {
  const auto [n, f, tail] = split_logarithm(x);
  return or_special_log(MulAdd(n, splat(kLn2), MulAdd(Mul(f, f), tail, f)), x);
}

PLAIT_MATHS_INLINE Floats log2(Floats x) {
  const auto [n, f, tail] = split_logarithm(x);
  return or_special_log(MulAdd(MulAdd(Mul(f, f), tail, f), splat(kLog2E), n), x);
}

/// Powers of ten give whole numbers, since the product with the first part of log10(2) is exact.
PLAIT_MATHS_INLINE Floats log10(Floats x) {
  const auto [n, f, tail] = split_logarithm(x);
  const Floats log10e = splat(std::numbers::log10e_v<float>);
  const Floats small = MulAdd(Mul(Mul(f, f), tail), log10e, Mul(n, splat(4.60503898e-6F)));
  return or_special_log(MulAdd(n, splat(0.301025390625F), MulAdd(f, log10e, small)), x);
}

PLAIT_MATHS_INLINE Floats erf(Floats x) {
  const Floats size = at_most(Abs(x), 4);
  const Floats near_zero =
      MulAdd(size,
             polynomial(Mul(size, size), -0.000620325503F, 0.00503218127F, -0.0267914627F,
                        0.112824552F, -0.376125515F, 0.128379151F),
             size);
  const Floats log_erfc = Mul(size, polynomial(size, 0.00021480491F, -0.00322179776F, 0.0229121931F,
                                               -0.105296992F, -0.635691285F, -1.12852252F));
  const auto [exponent, fraction] = split_exponential(log_erfc);
  const Floats scale = power_of_two(exponent);
  const Floats far = NegMulAdd(fraction, scale, Sub(splat(1.0F), scale));
  return CopySignToAbs(IfThenElse(Gt(size, splat(0.875F)), far, near_zero), x);
}

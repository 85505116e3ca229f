// The float32 functions that most programs spend their time in. Each is right for every input,
// special values included. The polynomials are minimax fits, highest power first.
#if defined(PLAIT_HOT_MATHS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_HOT_MATHS_INL_H
#undef PLAIT_HOT_MATHS_INL_H
#else
#define PLAIT_HOT_MATHS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE::hot {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::ScalableTag<std::int32_t>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

HWY_INLINE Floats splat(float value) { return Set(FloatTag(), value); }
HWY_INLINE Ints splat(std::int32_t value) { return Set(IntTag(), value); }
HWY_INLINE Ints bits_of(Floats x) { return BitCast(IntTag(), x); }
HWY_INLINE Floats from_bits(Ints bits) { return BitCast(FloatTag(), bits); }

template <class... Lower>
HWY_INLINE Floats polynomial(Floats x, float highest, Lower... lower) {
  Floats sum = splat(highest);
  ((sum = MulAdd(sum, x, splat(lower))), ...);
  return sum;
}

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693145751953125F;  // NOLINT(modernize-use-std-numbers)
inline constexpr float kLn2Low = 1.42860682e-6F;

/// exp(x) = 2^exponent * (1 + fraction), for |x| up to a few hundred.
struct Exponential {
  Ints exponent;
  Floats fraction;
};

HWY_INLINE Exponential split_exponential(Floats x) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
  const Floats shift = splat(0x1.8p23F);
  const Floats shifted = MulAdd(x, splat(std::numbers::log2e_v<float>), shift);
  const Floats n = Sub(shifted, shift);
  const Floats r = NegMulAdd(n, splat(kLn2Low), NegMulAdd(n, splat(kLn2High), x));
  const Floats tail =
      polynomial(r, 0.00138825073F, 0.00836659595F, 0.0416672006F, 0.166665435F, 0.49999997F);
  return {Sub(bits_of(shifted), bits_of(shift)), MulAdd(Mul(r, r), tail, r)};
}

HWY_INLINE Floats power_of_two(Ints exponent) {
  return from_bits(hn::ShiftLeft<23>(Add(exponent, splat(127))));
}

/// The lesser of the two, and NaN if `x` is.
HWY_INLINE Floats at_most(Floats x, float limit) {
  return IfThenElse(Gt(x, splat(limit)), splat(limit), x);
}

HWY_INLINE Floats exp(Floats x) {
  // Results that vanish are never computed, since underflow is slow on some processors.
  const auto vanishes = Lt(x, splat(-104.0F));
  const auto [exponent, fraction] = split_exponential(at_most(IfThenZeroElse(vanishes, x), 89));
  // In two steps, so that each factor is a normal number even where the result is not.
  const Ints half = hn::ShiftRight<1>(exponent);
  const Floats scale = power_of_two(half);
  const Floats result = Mul(MulAdd(fraction, scale, scale), power_of_two(Sub(exponent, half)));
  return IfThenZeroElse(vanishes, result);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = at_most(Abs(x), 10);
  const auto [exponent, fraction] = split_exponential(Add(size, size));
  const Floats scale = power_of_two(exponent);
  const Floats expm1 = MulAdd(fraction, scale, Sub(scale, splat(1.0F)));
  return CopySignToAbs(Div(expm1, Add(expm1, splat(2.0F))), x);
}

HWY_INLINE Floats log(Floats x) {
  using Limits = std::numeric_limits<float>;
  const auto subnormal = Lt(x, splat(Limits::min()));
  const Ints bits = bits_of(IfThenElse(subnormal, Mul(x, splat(0x1p23F)), x));
  // x = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Ints exponent = hn::ShiftRight<23>(Sub(bits, splat(0x3f3504f3)));
  const Floats f = Sub(from_bits(Sub(bits, hn::ShiftLeft<23>(exponent))), splat(1.0F));
  const Floats n = Sub(ConvertTo(FloatTag(), exponent), IfThenElseZero(subnormal, splat(23.0F)));
  const Floats tail = polynomial(f, 0.087348409F, -0.143075213F, 0.149179742F, -0.165705085F,
                                 0.199620724F, -0.250017554F, 0.333339512F, -0.499999911F);
  Floats result = MulAdd(n, splat(std::numbers::ln2_v<float>), MulAdd(Mul(f, f), tail, f));
  result = IfThenElse(Lt(x, splat(Limits::infinity())), result, x);
  result = IfThenElse(Eq(x, splat(0.0F)), splat(-Limits::infinity()), result);
  return IfThenElse(Lt(x, splat(0.0F)), splat(Limits::quiet_NaN()), result);
}

HWY_INLINE Floats erf(Floats x) {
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

}  // namespace plait::cpu::HWY_NAMESPACE::hot
HWY_AFTER_NAMESPACE();

#endif

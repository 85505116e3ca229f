// The power of two float32s, worked out in float64. That leaves so many bits to spare that short
// series serve, and a power that a float32 can hold comes out exact.
#if defined(PLAIT_POWER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_POWER_INL_H
#undef PLAIT_POWER_INL_H
#else
#define PLAIT_POWER_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "backend/cpu/simd/double_maths-inl.h"
#include "backend/cpu/simd/hot_maths-inl.h"
#include "backend/cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE::wide {

using WordTag = hn::ScalableTag<std::uint64_t>;

/// Of a float32 that is not negative, to 34 bits.
HWY_INLINE Floats log2(Floats x) {
  // x = 2^n * m, with m between sqrt(1/2) and sqrt(2).
  const auto biased = hn::ShiftRight<52>(BitCast(WordTag(), Mul(x, splat(std::numbers::sqrt2))));
  const Floats n = Sub(Or(BitCast(FloatTag(), biased), splat(0x1p52)), splat(0x1p52 + 1023));
  const auto inverse = hn::ShiftLeft<52>(Sub(Set(WordTag(), 2046), biased));
  const Floats m = Mul(x, BitCast(FloatTag(), inverse));
  // log(m) is 2 atanh(s).
  const Floats s = Div(Sub(m, splat(1.0)), Add(m, splat(1.0)));
  const Floats series = polynomial(Mul(s, s), 1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3, 1.);
  const Floats result = MulAdd(Mul(s, splat(2 * std::numbers::log2e)), series, n);
  return IfThenElse(Eq(x, splat(0.0)), splat(-Limits::infinity()),
                    IfThenElse(Lt(x, splat(Limits::infinity())), result, x));
}

/// To 31 bits. Past the range of float32, it only stays past it.
HWY_INLINE Floats exp2(Floats x) {
  x = IfThenElse(Gt(Abs(x), splat(200.0)), CopySignToAbs(splat(200.0), x), x);
  // Adding this rounds to an integer, and leaves that in the low bits, with an exponent's bias.
  const Floats shift = splat(kShift + 1023);
  const Floats shifted = Add(x, shift);
  const Floats r = Mul(Sub(x, Sub(shifted, shift)), splat(std::numbers::ln2));
  const Floats series =
      polynomial(r, 1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1., 1.);
  return Mul(series, BitCast(FloatTag(), hn::ShiftLeft<52>(BitCast(WordTag(), shifted))));
}

/// x^y, given 2^(y log2 |x|).
HWY_INLINE hot::Floats with_special_cases(hot::Floats power, hot::Floats x, hot::Floats y) {
  const auto zero = hot::splat(0.0F);
  const auto one = hot::splat(1.0F);
  const auto half = Mul(y, hot::splat(0.5F));
  const auto is_whole = Eq(Round(y), y);
  const auto is_odd = AndNot(Eq(Round(half), half), is_whole);
  const auto is_one = Or(Or(Eq(y, zero), Eq(x, one)), And(Eq(Abs(x), one), is_whole));
  const auto is_complex = AndNot(is_whole, And(Lt(x, zero), IsFinite(x)));
  power = IfThenElse(is_one, one, power);
  return IfThenElse(is_complex, hot::splat(hot::Limits::quiet_NaN()),
                    IfThenElse(is_odd, CopySignToAbs(power, x), power));
}

/// Of one block. Short loops let the processor overlap their turns.
HWY_INLINE void pow(float* HWY_RESTRICT out, const float* x, const float* y) {
  const FloatTag doubles;
  const hot::FloatTag floats;
  std::array<double, kBlock> wide;
  for (int i = 0; i < kBlock; ++i) wide[i] = std::abs(x[i]);
  for (std::size_t i = 0; i < kBlock; i += Lanes(doubles))
    StoreU(log2(LoadU(doubles, &wide[i])), doubles, &wide[i]);
  for (int i = 0; i < kBlock; ++i) wide[i] *= y[i];
  for (std::size_t i = 0; i < kBlock; i += Lanes(doubles))
    StoreU(exp2(LoadU(doubles, &wide[i])), doubles, &wide[i]);
  for (int i = 0; i < kBlock; ++i) out[i] = static_cast<float>(wide[i]);
  for (std::size_t i = 0; i < kBlock; i += Lanes(floats)) {
    StoreU(with_special_cases(LoadU(floats, out + i), LoadU(floats, x + i), LoadU(floats, y + i)),
           floats, out + i);
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE::wide
HWY_AFTER_NAMESPACE();

#endif

// The functions of float_maths.inc, on the vectors of each instruction set.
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
HWY_INLINE Floats to_floats(Ints x) { return ConvertTo(FloatTag(), x); }

using hn::ShiftLeft;
using hn::ShiftRight;

/// The lesser of the two, and NaN if `x` is.
HWY_INLINE Floats at_most(Floats x, float limit) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return Min(splat(limit), x);  // Of a NaN and a number, x86 gives the second.
#else
  return IfThenElse(Gt(x, splat(limit)), splat(limit), x);
#endif
}

#define PLAIT_MATHS_INLINE HWY_INLINE
#include "backend/cpu/simd/float_maths.inc"
#undef PLAIT_MATHS_INLINE

HWY_INLINE Floats exp(Floats x) {
  if (HWY_UNLIKELY(!AllTrue(FloatTag(), Lt(Abs(x), splat(86.0F))))) return exp_of_any(x);
  // Where every result is a normal number, the same bits take fewer steps.
  const auto [exponent, fraction] = split_exponential(x);
  return from_bits(Add(bits_of(Add(fraction, splat(1.0F))), ShiftLeft<23>(exponent)));
}

}  // namespace plait::cpu::HWY_NAMESPACE::hot
HWY_AFTER_NAMESPACE();

#endif

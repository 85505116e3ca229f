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

using Real = float;
using Int = std::int32_t;
#include "backend/cpu/simd/real_vectors.inc"

HWY_INLINE Floats to_floats(Ints x) { return ConvertTo(FloatTag(), x); }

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

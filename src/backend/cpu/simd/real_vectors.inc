// The vectors that real_maths.inc computes with, for the `Real` and `Int` of the including file.

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<Real>;
using IntTag = hn::ScalableTag<Int>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

HWY_INLINE Floats splat(Real value) { return Set(FloatTag(), value); }
HWY_INLINE Ints splat(Int value) { return Set(IntTag(), value); }
HWY_INLINE Ints bits_of(Floats x) { return BitCast(IntTag(), x); }
HWY_INLINE Floats from_bits(Ints bits) { return BitCast(FloatTag(), bits); }

using hn::ShiftLeft;
using hn::ShiftRight;

/// The lesser of the two, and NaN if `x` is.
HWY_INLINE Floats at_most(Floats x, Real limit) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return Min(splat(limit), x);  // Of a NaN and a number, x86 gives the second.
#else
  return IfThenElse(Gt(x, splat(limit)), splat(limit), x);
#endif
}

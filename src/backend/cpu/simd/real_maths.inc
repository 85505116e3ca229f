// What float32 and float64 build alike from an exponential and a logarithm. Each function is right
// for every input, special values included.
//
// This is included where Floats holds `Real`s and Ints holds `Int`s of the same width. The
// including file goes on to define the two functions that split.

using Limits = std::numeric_limits<Real>;

inline constexpr Real kLn2 = std::numbers::ln2_v<Real>;
/// exp(-x) is lost beside one,
inline constexpr Real kNegligibleExponent = sizeof(Real) == 4 ? 20 : 40;
/// and half of exp(x) overflows.
inline constexpr Real kOverflowingExponent = sizeof(Real) == 4 ? 90 : 711;
/// One is lost beside it, and its square is finite.
inline constexpr Real kHuge = sizeof(Real) == 4 ? 0x1p30 : 0x1p60;

/// exp(x) = 2^exponent * (1 + fraction), for |x| up to a thousand.
struct Exponential {
  Ints exponent;
  Floats fraction;
};

PLAIT_MATHS_INLINE Exponential split_exponential(Floats x);

/// log(x) = n * ln 2 + f + f^2 * tail, for a positive and finite x.
struct Logarithm {
  Floats n;
  Floats f;
  Floats tail;
};

PLAIT_MATHS_INLINE Logarithm split_logarithm(Floats x);

/// The highest power comes first.
template <class... Lower>
PLAIT_MATHS_INLINE Floats polynomial(Floats x, Real highest, Lower... lower) {
  Floats sum = splat(highest);
  ((sum = MulAdd(sum, x, splat(lower))), ...);
  return sum;
}

PLAIT_MATHS_INLINE Floats power_of_two(Ints exponent) {
  return from_bits(
      ShiftLeft<Limits::digits - 1>(Add(exponent, splat(Int{Limits::max_exponent - 1}))));
}

PLAIT_MATHS_INLINE Floats tanh(Floats x) {
  const Floats size = at_most(Abs(x), kNegligibleExponent / 2);
  const auto [exponent, fraction] = split_exponential(Add(size, size));
  const Floats scale = power_of_two(exponent);
  const Floats excess = MulAdd(fraction, scale, Sub(scale, splat(1.0F)));
  return CopySignToAbs(Div(excess, Add(excess, splat(2.0F))), x);
}

/// expm1(x) / 2, which overflows only where sinh does. It loses digits near the subnormals.
PLAIT_MATHS_INLINE Floats half_expm1(Floats x) {
  const auto [exponent, fraction] = split_exponential(at_most(x, kOverflowingExponent));
  const Floats scale = power_of_two(Sub(exponent, splat(Int{3})));
  return Mul(MulAdd(fraction, scale, Sub(scale, splat(0.125F))), splat(4.0F));
}

/// For a function that rounds to `x` itself near zero.
PLAIT_MATHS_INLINE Floats unless_tiny(Floats x, Floats result) {
  return IfThenElse(Lt(Abs(x), splat(Limits::epsilon() / 2)), x, result);
}

PLAIT_MATHS_INLINE Floats expm1(Floats x) {
  const Floats half = half_expm1(Neg(at_most(Neg(x), kNegligibleExponent)));
  return unless_tiny(x, Add(half, half));
}

PLAIT_MATHS_INLINE Floats sinh(Floats x) {
  const Floats half = half_expm1(Abs(x));
  const Floats finite = at_most(half, kHuge);
  const Floats rest = Div(finite, MulAdd(finite, splat(2.0F), splat(1.0F)));
  return unless_tiny(x, CopySignToAbs(Add(half, rest), x));
}

PLAIT_MATHS_INLINE Floats cosh(Floats x) {
  const Floats half = Add(half_expm1(Abs(x)), splat(0.5F));
  return Add(half, Div(splat(0.25F), half));
}

/// `result` if `x` is positive and finite, and otherwise what any logarithm of it is.
PLAIT_MATHS_INLINE Floats or_special_log(Floats result, Floats x) {
  result = IfThenElse(Lt(x, splat(Limits::infinity())), result, x);
  result = IfThenElse(Eq(x, splat(0.0F)), splat(-Limits::infinity()), result);
  return IfThenElse(Lt(x, splat(0.0F)), splat(Limits::quiet_NaN()), result);
}

PLAIT_MATHS_INLINE Floats log1p(Floats x) {
  const Floats sum = Add(x, splat(1.0F));
  const auto [n, f, tail] = split_logarithm(sum);
  const Floats lost = Div(Sub(x, Sub(sum, splat(1.0F))), sum);
  const Floats result = MulAdd(n, splat(kLn2), Add(MulAdd(Mul(f, f), tail, lost), f));
  return unless_tiny(x, or_special_log(result, sum));
}

/// asinh and acosh are log1p(`excess`), until its squares near overflow; then they are log(2 x).
PLAIT_MATHS_INLINE Floats inverse_hyperbolic(Floats x, Floats excess) {
  const auto large = Gt(x, splat(kHuge));
  return Add(log1p(IfThenElse(large, x, excess)), IfThenElseZero(large, splat(kLn2)));
}

PLAIT_MATHS_INLINE Floats asinh(Floats x) {
  const Floats size = Abs(x);
  const Floats root = Sqrt(MulAdd(x, x, splat(1.0F)));
  const Floats excess = MulAdd(size, Div(size, Add(root, splat(1.0F))), size);
  return CopySignToAbs(inverse_hyperbolic(size, excess), x);
}

PLAIT_MATHS_INLINE Floats acosh(Floats x) {
  const Floats t = Sub(x, splat(1.0F));
  const Floats result = inverse_hyperbolic(x, Add(t, Sqrt(MulAdd(t, t, Add(t, t)))));
  return IfThenElse(Lt(x, splat(1.0F)), splat(Limits::quiet_NaN()), result);
}

PLAIT_MATHS_INLINE Floats atanh(Floats x) {
  const Floats size = Abs(x);
  const Floats twice = Add(size, size);
  const Floats excess = MulAdd(twice, Div(size, Sub(splat(1.0F), size)), twice);
  const Floats result = CopySign(Mul(log1p(excess), splat(0.5F)), x);
  return IfThenElse(Gt(size, splat(1.0F)), splat(Limits::quiet_NaN()), result);
}

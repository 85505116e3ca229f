// Floats taken apart, and the operations whose results are exact or correctly rounded. All of the
// portable maths holds whether or not `fma` is fused, and asks no more of the language's division
// and `inversesqrt` than about float32's precision.
R"prelude(
U sign_bit_F() { return U(1) << (WIDTH - 1); }
F infinity_F() { return from_bits_F(U(2 * BIAS + 1) << FRACTION); }
F nan_F() { return from_bits_F(U(4 * BIAS + 3) << (FRACTION - 1)); }
bool is_signed_F(F x) { return bits_F(x) >= sign_bit_F(); }
F negative_F(F x) { return from_bits_F(bits_F(x) ^ sign_bit_F()); }
U size_bits_F(F x) { return bits_F(x) & ~sign_bit_F(); }
F abs_F(F x) { return abs(x); }
F copysign_F(F x, F from) { return from_bits_F(size_bits_F(x) | (bits_F(from) & sign_bit_F())); }
F times_sign_F(F x, F of) { return from_bits_F(bits_F(x) ^ (bits_F(of) & sign_bit_F())); }
F minimum_F(F a, F b) { return a < b || a != a ? a : b; }
F maximum_F(F a, F b) { return a > b || a != a ? a : b; }

// Neither zero, nor infinite, nor NaN.
bool is_regular_F(F x) { return abs_F(x) > 0.0 && abs_F(x) < infinity_F(); }

F power_of_two_F(i32 n) { return from_bits_F(U(n + BIAS) << FRACTION); }

// x * 2^n, for n of up to twice the largest exponent.
F scale_F(F x, i32 n) { return x * power_of_two_F(n >> 1) * power_of_two_F(n - (n >> 1)); }

// Added to a number of at most half its size, this rounds it to a whole one, in the low bits.
F rounder_F() { return 1.5 * power_of_two_F(FRACTION); }
i32 rounded_count_F(F sum) { return i32(bits_F(sum) - bits_F(rounder_F())); }

// A positive, regular x as m * 2^k, with m from sqrt(1/2) to sqrt(2). Gives m and k.
Fx2 decompose_F(F x) {
  const bool is_subnormal = bits_F(x) < (U(1) << FRACTION);
  const U bits = is_subnormal ? bits_F(from_bits_F(bits_F(x) | bits_F(1.0)) - 1.0) : bits_F(x);
  const S k = S(bits - bits_F(0.70710678118654752)) >> FRACTION;
  const i32 excess = is_subnormal ? BIAS - 1 : 0;
  return Fx2(from_bits_F(bits - (U(k) << FRACTION)), F(i32(k) - excess));
}

F round_F(F x) {
  const F whole = power_of_two_F(FRACTION);
  return abs_F(x) < whole ? copysign_F(abs_F(x) + whole - whole, x) : x;
}

F floor_F(F x) { return round_F(x) > x ? round_F(x) - 1.0 : round_F(x); }
F ceil_F(F x) { return negative_F(floor_F(negative_F(x))); }
F trunc_F(F x) { return copysign_F(floor_F(abs_F(x)), x); }

// Compares by bits, so that it also steps through subnormals where those are flushed.
F nextafter_F(F from, F toward) {
  if (from != from || toward != toward) return from + toward;
  const U size = size_bits_F(from);
  const U goal = size_bits_F(toward);
  if (size == U(0)) return goal == U(0) ? toward : copysign_F(from_bits_F(U(1)), toward);
  if (bits_F(from) == bits_F(toward)) return toward;
  const bool grows = is_signed_F(from) == is_signed_F(toward) && goal > size;
  return from_bits_F(grows ? bits_F(from) + U(1) : bits_F(from) - U(1));
}

// A pair stands for the sum of its parts, the second of which is within the first's rounding error.
Fx2 exact_sum_F(F a, F b) {
  const F sum = a + b;
  const F from_b = sum - a;
  return Fx2(sum, (a - (sum - from_b)) + (b - from_b));
}

F upper_half_F(F x) {
  const U unit = U(1) << (FRACTION / 2 + 1);
  return from_bits_F((bits_F(x) + (unit >> 1)) & ~(unit - U(1)));
}

// a - b * c, where the product is not rounded (Dekker, 1971).
F residual_F(F a, F b, F c) {
  const F b0 = upper_half_F(b);
  const F c0 = upper_half_F(c);
  const F product = b * c;
  const F error = b0 * c0 - product + b0 * (c - c0) + (b - b0) * c0 + (b - b0) * (c - c0);
  return a - product - (error + error - error);  // NaN, should a partial product overflow.
}

Fx2 pair_product_F(Fx2 a, Fx2 b) {
  const F product = a.x * b.x;
  return Fx2(product, fma(a.x, b.y, a.y * b.x) - residual_F(product, a.x, b.x));
}

// For operands and a quotient that are far from the ends of the range.
F moderate_divide_F(F a, F b) {
  F inverse = 1.0 / b;
  if (WIDTH > 32) inverse = fma(fma(-b, inverse, 1.0), inverse, inverse);
  const F guess = a * inverse;
  return fma(residual_F(a, b, guess), inverse, guess);
}

// Scaled by about 1 / sqrt(b), the divisor is moderate, and the dividend lies between itself and the
// quotient. The refinement gives NaN for an infinite operand or result, and loses the sign of a
// zero; the rough quotient is right for those.
F divide_F(F a, F b) {
  const U halved = (bits_F(b) >> 1) & (U(BIAS) << FRACTION);
  const F scale = from_bits_F((U(3 * BIAS / 2) << FRACTION) - halved);
  const F refined = moderate_divide_F(a * scale, b * scale);
  const F rough = a * scale * (1.0 / (b * scale));
  return abs_F(refined) > 0.0 ? refined : rough;
}

F sqrt_F(F x) {
  const F scaled = x * (x < 1.0 ? power_of_two_F(2 * WIDTH) : 0.25);
  F inverse = inversesqrt(scaled);
  if (WIDTH > 32) inverse = fma(fma(-scaled * inverse, inverse, 1.0), 0.5 * inverse, inverse);
  const F guess = scaled * inverse;
  const F root = fma(residual_F(scaled, guess, guess), 0.5 * inverse, guess);
  const F special = scaled < 0.0 ? nan_F() : scaled;
  const F restored = root * (x < 1.0 ? power_of_two_F(-WIDTH) : 2.0);
  return root > 0.0 ? restored : special;
}

F hypot_F(F a, F b) {
  const F large = maximum_F(abs_F(a), abs_F(b));
  if (abs_F(a) == infinity_F() || abs_F(b) == infinity_F()) return infinity_F();
  if (!is_regular_F(large)) return large;
  const i32 n = i32(decompose_F(large).y);
  const F x = scale_F(a, -n);
  const F y = scale_F(b, -n);
  return scale_F(sqrt_F(x * x + y * y), n);
}

// A positive, finite x is its significand, a whole number, times 2^(biased exponent - BIAS -
// FRACTION).
i32 biased_exponent_F(F x) { return max(i32(bits_F(x) >> FRACTION), 1); }
U significand_F(F x) { return bits_F(x) - (U(biased_exponent_F(x) - 1) << FRACTION); }

// Long division, by as many bits at a time as an integer has to spare.
F remainder_F(F a, F b) {
  if (!(abs_F(a) < infinity_F() && abs_F(b) > 0.0)) return nan_F();
  if (abs_F(a) < abs_F(b)) return a;
  const i32 unit = biased_exponent_F(abs_F(b));
  const U divisor = significand_F(abs_F(b));
  U rest = significand_F(abs_F(a));
  for (i32 gap = biased_exponent_F(abs_F(a)) - unit; gap >= 0; gap -= WIDTH - FRACTION - 1) {
    rest = (rest << min(gap, WIDTH - FRACTION - 1)) % divisor;
  }
  return copysign_F(scale_F(F(rest), unit - BIAS - FRACTION), a);
}
)prelude",

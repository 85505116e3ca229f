// Exponentials, logarithms, and what is built from them.
R"prelude(
f32x2 ln2_f32() { return f32x2(0.6931472, -1.9046542e-09); }
f64x2 ln2_f64() { return f64x2(0.6931471805599453, 2.3190468138462996e-17); }
f32x2 log2e_f32() { return f32x2(1.442695, 1.925963e-08); }
f64x2 log2e_f64() { return f64x2(1.4426950408889634, 2.0355273740931033e-17); }
f32x2 log10e_f32() { return f32x2(0.4342945, -1.010305e-08); }
f64x2 log10e_f64() { return f64x2(0.4342944819032518, 1.098319650216765e-17); }
f32x2 two_thirds_f32() { return f32x2(0.6666667, -1.9868216e-08); }
f64x2 two_thirds_f64() { return f64x2(0.6666666666666666, 3.700743415417188e-17); }

// Past this, exp overflows or vanishes.
F exp_limit_F() { return F(BIAS + 2 * FRACTION) * 0.7; }

// exp(x) as (1 + p) * 2^n. Gives p, and n added to the rounder.
Fx2 exp_parts_F(F x) {
  const F sum = fma(x, log2e_F().x, rounder_F());
  const F n = sum - rounder_F();
  const F r = fma(-n, ln2_F().y, residual_F(x, n, ln2_F().x));
  return Fx2(fma(r * r, exp_series_F(r), r), sum);
}

// exp(x) * 2^n.
F scaled_exp_F(F x, i32 n) {
  const Fx2 parts = exp_parts_F(abs_F(x) > exp_limit_F() ? copysign_F(exp_limit_F(), x) : x);
  // As `scale`, with both biases added while the count is still a float.
  const U twice = bits_F(parts.y + F(2 * BIAS + n));
  const U first = (twice >> 1) << FRACTION;
  return (1.0 + parts.x) * from_bits_F(first) * from_bits_F((twice << FRACTION) - first);
}

F exp_F(F x) { return scaled_exp_F(x, 0); }

F moderate_expm1_F(F x) {
  const Fx2 parts = exp_parts_F(x);
  const F power = power_of_two_F(rounded_count_F(parts.y));
  return fma(parts.x, power, power - 1.0);
}

F expm1_F(F x) {
  if (abs_F(x) > 40.0) return exp_F(x) - 1.0;
  return copysign_F(moderate_expm1_F(x), x);
}

F sinh_F(F x) {
  if (abs_F(x) > 20.0) return copysign_F(scaled_exp_F(abs_F(x), -1), x);
  const F e = moderate_expm1_F(abs_F(x));
  return copysign_F(0.5 * (e + moderate_divide_F(e, e + 1.0)), x);
}

F cosh_F(F x) {
  const F e = scaled_exp_F(abs_F(x), -1);
  return abs_F(x) > 20.0 ? e : e + moderate_divide_F(0.25, e);
}

F tanh_F(F x) {
  const F e = moderate_expm1_F(abs_F(x) > 20.0 ? -40.0 : -2.0 * abs_F(x));
  return copysign_F(moderate_divide_F(e, e + 2.0), x);
}

F erf_F(F x) {
  if (abs_F(x) < 1.0) return fma(x, erf_series_F(x * x), x);
  const F saturation = WIDTH == 32 ? 4.0 : 6.0;
  const F beyond = (abs_F(x) > saturation ? saturation : abs_F(x)) - 1.0;
  return copysign_F(1.0 - exp_F(log_erfc_series_F(beyond)), x);
}

// `logarithm` if x is positive and regular, and otherwise what any logarithm of x is.
F or_special_log_F(F logarithm, F x) {
  return x < 0.0 ? nan_F() : x == 0.0 ? -infinity_F() : x < infinity_F() ? logarithm : x;
}

// With f = m - 1 and s = f / (2 + f), log(m) is 2 atanh(s), and 2 s is f - s f.
F log_F(F x) {
  const Fx2 parts = decompose_F(x);
  const F f = parts.x - 1.0;
  const F s = moderate_divide_F(f, 2.0 + f);
  const F tail = s * s * fma(s * s, atanh_series_F(s * s), two_thirds_F().x);
  const F small = fma(parts.y, ln2_F().y, s * (tail - f));
  return or_special_log_F(fma(parts.y, ln2_F().x, f + small), x);
}

// The same with a dozen more bits.
Fx2 log_pair_F(F x) {
  const Fx2 parts = decompose_F(x);
  const F f = parts.x - 1.0;
  const Fx2 bottom = exact_sum_F(2.0, f);
  const F high = moderate_divide_F(f, bottom.x);
  const Fx2 s = Fx2(high, fma(-high, bottom.y, residual_F(f, high, bottom.x)) / bottom.x);
  const Fx2 square = pair_product_F(s, s);
  const Fx2 factor = exact_sum_F(two_thirds_F().x, square.x * atanh_series_F(square.x));
  const Fx2 cube = pair_product_F(square, s);
  const Fx2 tail = pair_product_F(cube, Fx2(factor.x, factor.y + two_thirds_F().y));
  const Fx2 whole = pair_product_F(Fx2(parts.y, 0.0), ln2_F());
  const Fx2 most = exact_sum_F(whole.x, 2.0 * s.x);
  const Fx2 sum = exact_sum_F(most.x, tail.x);
  return exact_sum_F(sum.x, sum.y + most.y + (whole.y + 2.0 * s.y + tail.y));
}

// Precise enough that powers of the base give whole numbers.
F scaled_log_F(F x, Fx2 factor) {
  const Fx2 product = pair_product_F(log_pair_F(x), factor);
  return or_special_log_F(product.x + product.y, x);
}

F log2_F(F x) { return scaled_log_F(x, log2e_F()); }
F log10_F(F x) { return scaled_log_F(x, log10e_F()); }

F log1p_F(F x) {
  const Fx2 sum = exact_sum_F(1.0, x);
  const F correction = sum.x > 0.0 && sum.x < power_of_two_F(WIDTH) ? moderate_divide_F(sum.y, sum.x) : 0.0;
  return sum.x == 1.0 ? x : log_F(sum.x) + correction;
}

F asinh_F(F x) {
  const F a = abs_F(x);
  if (a > power_of_two_F(30)) return copysign_F(log_F(a) + ln2_F().x, x);
  return copysign_F(log1p_F(a + moderate_divide_F(a * a, 1.0 + sqrt_F(fma(a, a, 1.0)))), x);
}

F acosh_F(F x) {
  if (x > power_of_two_F(30)) return log_F(x) + ln2_F().x;
  const F t = x - 1.0;
  return x < 1.0 ? nan_F() : log1p_F(t + sqrt_F(fma(t, t, t + t)));
}

F atanh_F(F x) {
  const F a = abs_F(x);
  if (!(a < 1.0)) return a == 1.0 ? copysign_F(infinity_F(), x) : nan_F();
  return copysign_F(0.5 * log1p_F(fma(2.0 * a, moderate_divide_F(a, 1.0 - a), 2.0 * a)), x);
}

// It is rounded once, at the end, so that a power that a float can hold comes out exact.
F positive_pow_F(F x, F y) {
  if (x == 1.0) return 1.0;
  const F extreme = (x > 1.0) == (y > 0.0) ? infinity_F() : 0.0;
  if (!is_regular_F(x) || abs_F(y) > power_of_two_F(WIDTH)) return extreme;
  const Fx2 exponent = pair_product_F(log_pair_F(x), Fx2(y, 0.0));
  if (abs_F(exponent.x) > exp_limit_F()) return extreme;
  const F sum = fma(exponent.x, log2e_F().x, rounder_F());
  const F n = sum - rounder_F();
  const Fx2 r = exact_sum_F(residual_F(exponent.x, n, ln2_F().x), fma(-n, ln2_F().y, exponent.y));
  const Fx2 linear = exact_sum_F(1.0, r.x);
  const F rest = fma(r.x * r.x, exp_series_F(r.x), fma(r.y, linear.x, linear.y));
  return scale_F(linear.x + rest, rounded_count_F(sum));
}

F pow_F(F x, F y) {
  if (y == 0.0 || x == 1.0) return 1.0;
  if (x != x || y != y) return x + y;
  const bool is_whole = round_F(y) == y;
  if (is_signed_F(x) && is_regular_F(x) && !is_whole) return nan_F();
  const F size = positive_pow_F(abs_F(x), y);
  return is_whole && round_F(0.5 * y) != 0.5 * y ? copysign_F(size, x) : size;
}
)prelude",

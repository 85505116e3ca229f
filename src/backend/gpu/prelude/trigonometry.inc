// The circular functions and their inverses.
R"prelude(
f32x2 half_pi_f32() { return f32x2(1.5707964, -4.371139e-08); }
f64x2 half_pi_f64() { return f64x2(1.5707963267948966, 6.123233995736766e-17); }
f32 rest_of_half_pi_f32() { return -1.7151245e-15; }
f64 rest_of_half_pi_f64() { return -1.4973849048591698e-33; }

u32 pick(i32 i, u32 a, u32 b, u32 c, u32 d) {
  const u32 early = (i & 1) == 0 ? a : b;
  const u32 late = (i & 1) == 0 ? c : d;
  return (i & 2) == 0 ? early : late;
}

// Word i: two before the point, and then the fraction. Compilers would copy an array for each thread.
u32 two_over_pi(i32 i) {
  const u32 first = pick(i >> 2,
      pick(i, 0u, 0u, 0xa2f9836eu, 0x4e441529u),
      pick(i, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u),
      pick(i, 0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u),
      pick(i, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu));
  const u32 second = pick(i >> 2,
      pick(i, 0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u),
      pick(i, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu),
      pick(i, 0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu),
      pick(i, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du));
  const u32 third = pick(i >> 2,
      pick(i, 0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau),
      pick(i, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu),
      0u, 0u);
  return pick(i >> 4, first, second, third, 0u);
}

// Payne and Hanek's reduction: it takes only those bits of 2 / pi that bear on the fraction of a turn.
Fx2 reduce_large_angle_F(F x) {
  const i32 at = biased_exponent_F(x) - BIAS - FRACTION + 62;
  U top = U(0);
  U middle = U(0);
  U bottom = U(0);
  u32 previous = 0u;
  for (i32 i = at >> 5; i <= (at + 3 * WIDTH) >> 5; ++i) {
    const u32 word = two_over_pi(i);
    top = (top << 16 << 16) | (middle >> (WIDTH - 32));
    middle = (middle << 16 << 16) | (bottom >> (WIDTH - 32));
    bottom = (bottom << 16 << 16) | U((previous << (at & 31)) | (word >> 1 >> (31 - (at & 31))));
    previous = word;
  }
  const U m = significand_F(x);
  const U carried = multiply_high_U(m, bottom);
  const U low = m * middle + carried;
  const U high = m * top + multiply_high_U(m, middle) + U(low < carried);

  const U quadrant = (high + (U(1) << (WIDTH - 3))) >> (WIDTH - 2);
  const S rest = S(high - (quadrant << (WIDTH - 2)));
  const U mask = (U(1) << (WIDTH / 2)) - U(1);
  const Fx2 upper = exact_sum_F(F(rest & ~S(mask)), F(U(rest) & mask));
  const Fx2 most = exact_sum_F(upper.x, F(low & ~mask) * power_of_two_F(-WIDTH));
  const F least = most.y + upper.y + F(low & mask) * power_of_two_F(-WIDTH);
  const Fx2 angle = pair_product_F(exact_sum_F(most.x, least), half_pi_F());
  return Fx2((angle.x + angle.y) * power_of_two_F(2 - WIDTH), F(quadrant));
}

// |x| as r + q pi / 2, with |r| at most about pi / 4. Gives r, and q modulo 4.
Fx2 reduce_angle_F(F x) {
  const F a = abs_F(x);
  if (a > power_of_two_F(WIDTH / 2 - 1) && a < infinity_F()) return reduce_large_angle_F(a);
  const F sum = fma(a, 0.63661977236758134, rounder_F());
  const F q = sum - rounder_F();
  const F rough = residual_F(residual_F(a, q, half_pi_F().x), q, half_pi_F().y);
  return Fx2(fma(-q, rest_of_half_pi_F(), rough), F(rounded_count_F(sum) & 3));
}

F small_sin_F(F r) { return fma(r * r * r, sin_series_F(r * r), r); }
F small_cos_F(F r) { return fma(r * r, fma(r * r, cos_series_F(r * r), -0.5), 1.0); }

// sin(r + q pi / 2).
F turned_sin_F(F r, i32 q) {
  const F size = (q & 1) == 0 ? small_sin_F(r) : small_cos_F(r);
  return (q & 2) == 0 ? size : -size;
}

F sin_F(F x) {
  const Fx2 angle = reduce_angle_F(x);
  return times_sign_F(turned_sin_F(angle.x, i32(angle.y)), x);
}

F cos_F(F x) {
  const Fx2 angle = reduce_angle_F(x);
  return turned_sin_F(angle.x, i32(angle.y) + 1);
}

F tan_F(F x) {
  const Fx2 angle = reduce_angle_F(x);
  const F sine = small_sin_F(angle.x);
  const F cosine = small_cos_F(angle.x);
  const bool is_odd = (i32(angle.y) & 1) != 0;
  return times_sign_F(moderate_divide_F(is_odd ? -cosine : sine, is_odd ? sine : cosine), x);
}

F atan2_F(F y, F x) {
  const bool is_steep = abs_F(y) > abs_F(x);
  const F small = abs_F(is_steep ? x : y);
  const F large = abs_F(is_steep ? y : x);
  const F t = small != large ? divide_F(small, large) : small == 0.0 ? 0.0 : 1.0;
  const F within = fma(t * t * t, atan_series_F(t * t), t);
  const F quarters = is_steep ? 1.0 : is_signed_F(x) ? 2.0 : 0.0;
  const F offset = is_steep != is_signed_F(x) ? -within : within;
  return copysign_F(fma(quarters, half_pi_F().x, fma(quarters, half_pi_F().y, offset)), y);
}

F atan_F(F x) { return atan2_F(x, 1.0); }
F asin_F(F x) { return atan2_F(x, sqrt_F(residual_F(1.0, x, x))); }
F acos_F(F x) { return atan2_F(sqrt_F(residual_F(1.0, x, x)), x); }
)prelude",

// What routines do with elements, which also have `+` and `-`. These are preludes: for any elements,
// for real ones, and for complex ones.
R"prelude(
F least_normal_F() { return from_bits_F(U(1) << FRACTION); }
F epsilon_F() { return power_of_two_F(-FRACTION); }

// A power of two that brings a size as near to one as it can.
F unit_scale_F(F size) { return power_of_two_F(max(BIAS - biased_exponent_F(size), 1 - BIAS)); }

E zero_element() { return from_real(F(0)); }
E times(E a, E b) { return add_product(zero_element(), a, b); }
F largest_part(E x) { return max(abs_F(real_part(x)), abs_F(imaginary_part(x))); }
F sum_of_parts(E x) { return abs_F(real_part(x)) + abs_F(imaginary_part(x)); }
F squared_size(E x) { return real_part(times(x, conjugate(x))); }
)prelude",

R"prelude(
E from_real(F x) { return x; }
F real_part(E x) { return x; }
F imaginary_part(E x) { return F(0); }
E conjugate(E x) { return x; }
E scaled_by(E x, F factor) { return x * factor; }
E divided_by(E x, F divisor) { return divide_F(x, divisor); }
E add_product(E sum, E a, E b) { return fma(a, b, sum); }
E ratio_of(E a, E b) { return divide_F(a, b); }
E team_total(i32 thread, i32 team, E x) { return team_sum(thread, team, x); }
)prelude",

R"prelude(
E from_real(F x) { return E(x, F(0)); }
F real_part(E x) { return x.x; }
F imaginary_part(E x) { return x.y; }
E conjugate(E x) { return E(x.x, -x.y); }
E conjugate_if(i32 flag, E x) { return E(x.x, flag != 0 ? -x.y : x.y); }
E scaled_by(E x, F factor) { return E(x.x * factor, x.y * factor); }
E divided_by(E x, F divisor) { return E(divide_F(x.x, divisor), divide_F(x.y, divisor)); }

E add_product(E sum, E a, E b) {
  return E(fma(-a.y, b.y, fma(a.x, b.x, sum.x)), fma(a.y, b.x, fma(a.x, b.y, sum.y)));
}

// With no `fma`, a number over itself is exactly one, so equal rows cancel.
E ratio_of(E a, E b) {
  const F scale = unit_scale_F(largest_part(b));
  const E p = scaled_by(a, scale), q = scaled_by(b, scale);
  return divided_by(E(p.x * q.x + p.y * q.y, p.y * q.x - p.x * q.y), q.x * q.x + q.y * q.y);
}

E team_total(i32 thread, i32 team, E x) {
  const F first = team_sum(thread, team, x.x);
  return E(first, team_sum(thread, team, x.y));
}
)prelude",

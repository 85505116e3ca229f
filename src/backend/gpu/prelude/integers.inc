// Integer operations that are defined for every argument, as kernel/op.h describes them.
R"prelude(
I negative_I(I x) { return I(U(0) - U(x)); }
I abs_I(I x) { return x < I(0) ? negative_I(x) : x; }
I minimum_I(I a, I b) { return a < b ? a : b; }
I maximum_I(I a, I b) { return a > b ? a : b; }

bool is_minus_one_I(I x) { return x < I(0) && U(x) == ~U(0); }

I divide_I(I a, I b) {
  if (b == I(0)) return I(0);
  if (is_minus_one_I(b)) return negative_I(a);
  const I truncated = a / b;
  return (a ^ b) < I(0) && truncated * b != a ? truncated - I(1) : truncated;
}

// GLSL's % is undefined for negative numbers.
I remainder_I(I a, I b) { return b == I(0) ? I(0) : I(U(a) - U(divide_I(a, b)) * U(b)); }

I pow_I(I base, I exponent) {
  if (exponent < I(0)) {
    if (base != I(1) && !is_minus_one_I(base)) return I(0);
    return (exponent & I(1)) == I(0) ? I(1) : base;
  }
  U result = U(1);
  U square = U(base);
  for (U rest = U(exponent); rest != U(0); rest >>= 1) {
    if ((rest & U(1)) != U(0)) result *= square;
    square *= square;
  }
  return I(result);
}

I shift_left_I(I a, I count) { return U(count) < U(WIDTH) ? I(U(a) << i32(count)) : I(0); }

I shift_right_I(I a, I count) {
  return U(count) < U(WIDTH) ? a >> i32(count) : a < I(0) ? ~I(0) : I(0);
}

I zigzag_I(I x) { return I(U(x) << 1) ^ (x < I(0) ? ~I(0) : I(0)); }
I resolve_index_I(I i, I extent) { return maximum_I(minimum_I(i < I(0) ? i + extent : i, extent - I(1)), I(0)); }

u64 join_words(u32 low, u32 high) { return (u64(high) << 32) | u64(low); }
u32 low_word(u64 x) { return u32(x); }
u32 high_word(u64 x) { return u32(x >> 32); }

// After a plain conversion, Mesa 22.3's lavapipe loses the sign in a choice that tests it.
u64 sign_extended(i32 x) { return join_words(u32(x), u32(x >> 31)); }

u64 multiply_high_u64(u64 a, u64 b) {
  const u64 lowest = u64(multiply_high_u32(low_word(a), low_word(b)));
  const u64 middle = u64(high_word(a)) * u64(low_word(b)) + lowest;
  const u64 other = u64(low_word(a)) * u64(high_word(b)) + u64(low_word(middle));
  return u64(high_word(a)) * u64(high_word(b)) + (middle >> 32) + (other >> 32);
}

// A division by what `Arguments::extents` has prepared.
i32 quotient(i32 n, u32 magic, u32 shift) {
  return i32((multiply_high_u32(u32(n), magic) + u32(n)) >> shift);
}

u64 philox_u64(u64 counter, u64 key) {
  u32 x0 = low_word(counter);
  u32 x1 = high_word(counter);
  u32 x2 = 0u;
  u32 x3 = 0u;
  UNROLL for (u32 turn = 0u; turn < 10u; ++turn) {
    const u64 p = u64(0xD2511F53u) * u64(x0);
    const u64 q = u64(0xCD9E8D57u) * u64(x2);
    x0 = high_word(q) ^ x1 ^ (low_word(key) + turn * 0x9E3779B9u);
    x2 = high_word(p) ^ x3 ^ (high_word(key) + turn * 0xBB67AE85u);
    x1 = low_word(q);
    x3 = low_word(p);
  }
  return join_words(x0, x1);
}
)prelude",

// The conversions of base/half.h. Shading languages leave the rounding of their own unspecified.
R"prelude(
f32 widen_bfloat16(u32 bits) { return from_bits_f32(bits << 16); }

u32 narrow_bfloat16(f32 x) {
  const u32 bits = bits_f32(x);
  return (x != x ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
}

f32 widen_float16(u32 bits) {
  const u32 size = bits & 0x7fffu;
  const u32 moved = (size << 13) + (size >= 0x7c00u ? 0x70000000u : 0x38000000u);
  const u32 subnormal = bits_f32(from_bits_f32(0x3f000000u + size) - f32(0.5));
  return from_bits_f32((size < 0x400u ? subnormal : moved) | ((bits & 0x8000u) << 16));
}

u32 narrow_float16(f32 x) {
  const u32 size = bits_f32(x) & 0x7fffffffu;
  const u32 moved = min((size - 0x38000000u + 0xfffu + ((size >> 13) & 1u)) >> 13, 0x7c00u);
  const u32 subnormal = bits_f32(from_bits_f32(size) + f32(0.5)) - 0x3f000000u;
  const u32 result = size < 0x38800000u ? subnormal : size > 0x7f800000u ? 0x7e00u : moved;
  return result | ((bits_f32(x) >> 16) & 0x8000u);
}

f32 nearest_bfloat16(f32 x) { return widen_bfloat16(narrow_bfloat16(x)); }
f32 nearest_float16(f32 x) { return widen_float16(narrow_float16(x)); }
u32 narrow_two_bfloat16(f32 x, f32 y) { return narrow_bfloat16(x) | (narrow_bfloat16(y) << 16); }
u32 narrow_two_float16(f32 x, f32 y) { return narrow_float16(x) | (narrow_float16(y) << 16); }

f32 round_to_odd(f64 x) {
  const f32 nearest = f32(x);
  const f64 error = abs_f64(f64(nearest)) - abs_f64(x);
  const u32 toward_zero = bits_f32(nearest) - u32(error > f64(0));
  return from_bits_f32(toward_zero | u32(abs_f64(error) > f64(0)));
}
)prelude",

// Operations on each of the four bytes of a word.
R"prelude(
u32 spread_uint8(u32 byte) { return (byte & 0xffu) * 0x01010101u; }
u32 bitwise_and_bytes(u32 a, u32 b) { return a & b; }
u32 bitwise_or_bytes(u32 a, u32 b) { return a | b; }
u32 bitwise_xor_bytes(u32 a, u32 b) { return a ^ b; }
u32 add_bytes(u32 a, u32 b) { return ((a & 0x7f7f7f7fu) + (b & 0x7f7f7f7fu)) ^ ((a ^ b) & 0x80808080u); }
u32 subtract_bytes(u32 a, u32 b) { return ((a | 0x80808080u) - (b & 0x7f7f7f7fu)) ^ (~(a ^ b) & 0x80808080u); }
u32 shift_left_bytes(u32 a, u32 count) { return (a << min(count, 8u)) & spread_uint8(0xffu << min(count, 8u)); }
u32 shift_right_bytes(u32 a, u32 count) { return (a >> min(count, 8u)) & spread_uint8(0xffu >> min(count, 8u)); }

i32 int8_at(u32 word, i32 i) { return i32(word << (24 - 8 * i)) >> 24; }
i32 uint8_at(u32 word, i32 i) { return i32((word >> (8 * i)) & 0xffu); }

// These add the four products to `sum`. The bytes of `x` are signed.
i32 dot_int8(u32 weights, u32 x, i32 sum) {
  return sum + int8_at(weights, 0) * int8_at(x, 0) + int8_at(weights, 1) * int8_at(x, 1) +
         int8_at(weights, 2) * int8_at(x, 2) + int8_at(weights, 3) * int8_at(x, 3);
}
i32 dot_uint8(u32 weights, u32 x, i32 sum) {
  return sum + uint8_at(weights, 0) * int8_at(x, 0) + uint8_at(weights, 1) * int8_at(x, 1) +
         uint8_at(weights, 2) * int8_at(x, 2) + uint8_at(weights, 3) * int8_at(x, 3);
}

// Beside 2^23 a float is whole, and its last bits are the integer plus 128.
u32 biased_integer(f32 x, f32 factor) { return bits_f32(fma(x, factor, f32(8388736.0))); }

// The products, none of which is past 127, as the nearest signed bytes.
u32 round_to_bytes(f32 a, f32 b, f32 c, f32 d, f32 factor) {
  return (biased_integer(a, factor) + (biased_integer(b, factor) << 8) + (biased_integer(c, factor) << 16) +
          (biased_integer(d, factor) << 24) - 0x4b000000u) ^ 0x80808080u;
}
)prelude",

#include "backend/vulkan/dialect.h"

#include "backend/vulkan/pipelines.h"
#include "base/fail.h"

namespace plait::vulkan {
namespace {

// An extension asks nothing of the device until it is used.
constexpr std::string_view kHeader = R"glsl(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#define i32 int
#define u32 uint
#define i64 int64_t
#define u64 uint64_t
#define f32 float
#define f64 double
#define u32x2 uvec2
#define u32x4 uvec4
#define u64x4 u64vec4
#define f32x2 vec2
#define f32x4 vec4
#define f64x2 dvec2
#define f64x4 dvec4
#define UNROLL [[unroll]]
#define SHARED shared
#define SHARED_INCREMENT(x) atomicAdd(x, 1u)
)glsl";

constexpr std::string_view kMatrixHeader = R"glsl(
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#define u16 uint16_t
#define MATRIX_A(dtype, m, k) coopmat<dtype##_t, gl_ScopeSubgroup, m, k, gl_MatrixUseA>
#define MATRIX_B(dtype, k, n) coopmat<dtype##_t, gl_ScopeSubgroup, k, n, gl_MatrixUseB>
#define MATRIX_SUM(m, n) coopmat<f32, gl_ScopeSubgroup, m, n, gl_MatrixUseAccumulator>
#define MATRIX_LOAD(matrix, array, at, pitch, is_by_columns) \
  coopMatLoad(matrix, array, at, pitch, int(is_by_columns))
#define MATRIX_STORE(matrix, array, at, pitch) coopMatStore(matrix, array, at, pitch, 0)
#define MATRIX_MULTIPLY_ADD coopMatMulAdd
)glsl";

// Only the newest compilers know these by name.
constexpr std::string_view kByteDotsHeader = R"glsl(
#extension GL_EXT_spirv_intrinsics : require
#define BYTE_DOT(op) \
  spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = op) i32
BYTE_DOT(4450) signed_dot(u32 a, u32 b, spirv_literal i32 format);
BYTE_DOT(4452) mixed_dot(u32 is_signed, u32 is_unsigned, spirv_literal i32 format);
)glsl";

constexpr std::string_view kByteDots = R"glsl(
i32 dot_int8(u32 weights, u32 x, i32 sum) { return sum + signed_dot(x, weights, 0); }
i32 dot_uint8(u32 weights, u32 x, i32 sum) { return sum + mixed_dot(x, weights, 0); }
)glsl";

constexpr std::string_view kPrelude = R"glsl(
u32 bits_f32(f32 x) { return floatBitsToUint(x); }
u64 bits_f64(f64 x) { return doubleBitsToUint64(x); }
f32 from_bits_f32(u32 bits) { return uintBitsToFloat(bits); }
f64 from_bits_f64(u64 bits) { return uint64BitsToDouble(bits); }

u32 multiply_high_u32(u32 a, u32 b) {
  u32 high, low;
  umulExtended(a, b, high, low);
  return high;
}

T shuffle_xor_T(T x, i32 distance) { return subgroupShuffleXor(x, u32(distance)); }
void warp_barrier() { subgroupBarrier(); }
u32 ballot(bool vote) { return subgroupBallot(vote).x; }
u32 count_bits(u32 word) { return u32(bitCount(word)); }

f32 quick_exp(f32 x) { return exp2(x * 1.44269504); }
f32 quick_divide(f32 a, f32 b) { return a * divide_f32(1.0, b); }
f32 quick_tanh(f32 x) { return abs(x) >= 0.002 ? 1.0 - 2.0 / (exp2(min(x, 20.0) * 2.88539008) + 1.0) : x; }
f32 quick_minimum(f32 a, f32 b) { return minimum_f32(a, b); }
f32 quick_maximum(f32 a, f32 b) { return maximum_f32(a, b); }

// Truncating these gives the 16-bit float that is nearest to x, unless that is subnormal.
f32 leading_power(f32 x) { return from_bits_f32(bits_f32(x) & 0xff800000u); }
f32 plus_half_step_bfloat16(f32 x) { return fma(leading_power(x), 1.0 / 256.0, x); }
f32 plus_half_step_float16(f32 x) { return fma(leading_power(x), 1.0 / 2048.0, x); }

layout(buffer_reference, buffer_reference_align = 4) buffer Atomic { u32 word; };
Atomic atomic_at(address p) { return Atomic(p); }
void atomic_max(address p, u32 word) { atomicMax(atomic_at(p).word, word); }
)glsl";

constexpr std::string_view kWideAddresses = R"glsl(
address advance(address p, idx count, i32 bytes) { return p + u64(i64(count) * bytes); }
i32 byte_in_word(address p) { return i32(p) & 3; }

// Shuffles of 64-bit integers are a feature of their own.
u64 shuffle_xor_u64(u64 x, i32 distance) {
  return join_words(shuffle_xor_u32(low_word(x), distance), shuffle_xor_u32(high_word(x), distance));
}
i64 shuffle_xor_i64(i64 x, i32 distance) { return i64(shuffle_xor_u64(u64(x), distance)); }
)glsl";

constexpr std::string_view kPairedAddresses = R"glsl(
address advance(address p, idx count, i32 bytes) {
  i32 high, low;
  imulExtended(count, bytes, high, low);
  u32 carry;
  const u32 sum = uaddCarry(p.x, u32(low), carry);
  return address(sum, p.y + u32(high) + carry);
}
i32 byte_in_word(address p) { return i32(p.x) & 3; }
)glsl";

/// For a device that loads and stores only whole words. Other threads write the rest of the word.
constexpr std::string_view kPartsOfWords = R"glsl(
u32 load_part(address p, u32 mask) {
  return (load_u32(advance(p, -byte_in_word(p), 1)) >> (8 * byte_in_word(p))) & mask;
}

void store_part(address p, u32 mask, u32 bits) {
  const address whole = advance(p, -byte_in_word(p), 1);
  atomicAnd(atomic_at(whole).word, ~(mask << (8 * byte_in_word(p))));
  atomicOr(atomic_at(whole).word, bits << (8 * byte_in_word(p)));
}

u32 load_u8(address p) { return load_part(p, 0xffu); }
u32 load_u16(address p) { return load_part(p, 0xffffu); }
void store_u8(address p, u32 bits) { store_part(p, 0xffu, bits); }
void store_u16(address p, u32 bits) { store_part(p, 0xffffu, bits); }
)glsl";

std::string accessors(std::string_view word, std::string_view stored, int bytes) {
  return text(
      "layout(buffer_reference, buffer_reference_align = {3}) buffer From_{0} {{ {1} word; }};\n"
      "{2} load_{0}(address p) {{ return {2}(From_{0}(p).word); }}\n"
      "layout(buffer_reference, buffer_reference_align = {3}) buffer To_{0} {{ {1} word; }};\n"
      "void store_{0}(address p, {2} bits) {{ To_{0}(p).word = {1}(bits); }}\n",
      word, stored, bytes < 4 ? "u32" : word, bytes);
}

std::string begin_kernel(const gpu::Signature& signature, const Capabilities& capabilities) {
  if (signature.bytes > kMaxArgumentBytes) {
    fail<DeviceError>("vulkan: a kernel's {} bytes of arguments are past the limit of {}",
                      signature.bytes, kMaxArgumentBytes);
  }
  std::string members;
  std::string names;
  for (const auto& [name, type] : signature.parameters) {
    members += text("  {} given_{};\n", type, name);
    names += text("  const {0} {1} = given_{1};\n", type, name);
  }
  const std::string blocks =
      are_pushed(signature.bytes, capabilities)
          ? text("layout(push_constant) uniform Pushed {{\n  i32 first_block, padding;\n{}}};\n",
                 members)
          : text(
                "layout(push_constant) uniform Pushed {{ i32 first_block; }};\n"
                "layout(std140, binding = 0) uniform Arguments {{\n{}}};\n",
                members);
  // Only this order is sure to put a subgroup's threads next to one another.
  const std::string thread =
      capabilities.limits.has_shuffles
          ? text("gl_SubgroupID * {}u + gl_SubgroupInvocationID", capabilities.limits.warp)
          : "gl_LocalInvocationID.x";
  return text(
      "layout(local_size_x = {0}) in;\n{1}void main() {{\n"
      "  const i32 thread = i32({2}) & ({0} - 1), block_index = first_block + "
      "i32(gl_WorkGroupID.x);\n{3}",
      signature.threads, blocks, thread, names);
}

}  // namespace

gpu::Dialect make_dialect(const Capabilities& capabilities) {
  std::string header(kHeader);
  if (capabilities.has_matrix_unit()) header += kMatrixHeader;
  if (capabilities.has_byte_dots) header += kByteDotsHeader;
  header += text("#define address {}\n", capabilities.has_int64() ? "u64" : "u32x2");

  gpu::Prelude prelude("lf");
  prelude.add(kPrelude);
  if (capabilities.has_byte_dots) prelude.add(kByteDots);
  prelude.add(capabilities.has_int64() ? kWideAddresses : kPairedAddresses);
  prelude.add(accessors("u32", "u32", 4) + accessors("u64", "u64", 8) +
              accessors("u32x2", "u32x2", 8) + accessors("u32x4", "u32x4", 16));
  if (capabilities.has_narrow_storage) {
    prelude.add(accessors("u8", "uint8_t", 1) + accessors("u16", "uint16_t", 2));
  } else {
    prelude.add(kPartsOfWords);
  }
  return {std::move(header), std::move(prelude),
          [&](const gpu::Signature& signature) { return begin_kernel(signature, capabilities); }};
}

}  // namespace plait::vulkan

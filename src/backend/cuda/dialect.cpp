#include "backend/cuda/dialect.h"

#include "backend/gpu/source.h"
#include "base/dtypes.h"

namespace plait::cuda {
namespace {

using kernel::Op;

// It includes no header: NVRTC would spend most of its time on them, and they may not be there.
constexpr std::string_view kPrelude = R"cuda(
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef float f32; typedef double f64;
#define FUNCTION static __device__ __forceinline__

FUNCTION i32 thread_index() { return threadIdx.x; }
FUNCTION i32 block_index() { return blockIdx.x; }
FUNCTION void barrier() { __syncthreads(); }
FUNCTION f32 infinity() { return __int_as_float(0x7f800000); }
FUNCTION i32 quotient(i32 n, u32 magic, u32 shift) { return (__umulhi(n, magic) + n) >> shift; }
FUNCTION void atomic_max(idx* p, idx at, idx value) { atomicMax(p + at, value); }
template <class T> FUNCTION T shuffle_xor(T x, i32 distance) {
  return T(__shfl_xor_sync(~0u, +x, distance));
}

template <class T, int n> struct alignas(sizeof(T) * n) Pack { T at[n]; };
template <class T, int n> FUNCTION void read_pack(T (&to)[n], const T* p, idx at) {
  const Pack<T, n> pack = *(const Pack<T, n>*)(p + at);
  for (int i = 0; i < n; ++i) to[i] = pack.at[i];
}
template <class T, int n> FUNCTION void write_pack(T* p, idx at, const T (&from)[n]) {
  Pack<T, n> pack;
  for (int i = 0; i < n; ++i) pack.at[i] = from[i];
  *(Pack<T, n>*)(p + at) = pack;
}

FUNCTION f32 widen_float16(u16 h) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x; }
FUNCTION u16 narrow_float16(f32 x) { u16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
FUNCTION u16 narrow_float16(f64 x) { u16 h; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(h) : "d"(x)); return h; }
FUNCTION f32 widen_bfloat16(u16 h) { return __uint_as_float(u32(h) << 16); }
FUNCTION u16 narrow_bfloat16(f32 x) {
  const u32 bits = __float_as_uint(x);
  return (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
FUNCTION u16 narrow_bfloat16(f64 x) {
  const f32 cut = __double2float_rz(x);
  return narrow_bfloat16(__uint_as_float(__float_as_uint(cut) | (f64(cut) != x)));
}

template <class T> FUNCTION bool is_minus_one(T x) { return T(-1) < T(0) && x == T(-1); }
template <class T> FUNCTION T divide(T a, T b) { return b == 0 ? 0 : is_minus_one(b) ? T(0 - u64(a)) : a / b; }
template <class T> FUNCTION T modulo(T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; }
template <class T> FUNCTION T power(T base, T exponent) {
  if (exponent < T(0)) return base == 1 || is_minus_one(base) ? (exponent & 1 ? base : 1) : 0;
  u64 result = 1;
  for (u64 square = base, bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return T(result);
}
template <class T> FUNCTION T shift_left(T a, T b) { return u64(b) < 8 * sizeof(T) ? T(u64(a) << b) : 0; }
template <class T> FUNCTION T shift_right(T a, T b) {
  return u64(b) < 8 * sizeof(T) ? a >> b : a < T(0) ? T(-1) : 0;
}
// CUDA's own may overflow beside the largest number.
template <class T> FUNCTION T hypotenuse(T a, T b) {
  const T large = fmax(fabs(a), fabs(b));
  return fabs(a) + fabs(b) == large ? large : hypot(a, b);
}

FUNCTION u64 philox(u64 counter, u64 key) {
  u32 x0 = counter, x1 = counter >> 32, x2 = 0, x3 = 0;
#pragma unroll
  for (u32 round = 0; round < 10; ++round) {
    const u64 p = u64(0xD2511F53u) * x0, q = u64(0xCD9E8D57u) * x2;
    x0 = u32(q >> 32) ^ x1 ^ (u32(key) + round * 0x9E3779B9u);
    x2 = u32(p >> 32) ^ x3 ^ (u32(key >> 32) + round * 0xBB67AE85u);
    x1 = q;
    x3 = p;
  }
  return u64(x1) << 32 | x0;
}
)cuda";

std::string signature(std::span<const gpu::Parameter> parameters, int max_threads) {
  std::string list;
  for (const gpu::Parameter& parameter : parameters) {
    list += text("{}{}{} {}", list.empty() ? "" : ", ", parameter.type,
                 parameter.is_pointer ? "*" : "", parameter.name);
  }
  return text("extern \"C\" __global__ void __launch_bounds__({}) kernel({})", max_threads, list);
}

/// Signed overflow is undefined, so integers are added and multiplied as unsigned.
std::string arithmetic(std::string_view symbol, DType dtype) {
  if (is_floating(dtype)) return text("{{0}} {} {{1}}", symbol);
  return text("{0}({{0}}) {1} {0}({{1}})", itemsize(dtype) == 8 ? "u64" : "u32", symbol);
}

std::string spell(Op op, DType dtype) {
  const bool real = is_floating(dtype);
  switch (op) {
    case Op::negative: return real ? "-{0}" : "0 - u64({0})";
    case Op::abs: return real ? "fabs({0})" : "{0} < 0 ? 0 - u64({0}) : u64({0})";
    case Op::round: return "rint({0})";
    case Op::add: return arithmetic("+", dtype);
    case Op::subtract: return arithmetic("-", dtype);
    case Op::multiply: return arithmetic("*", dtype);
    case Op::divide: return real ? "{0} / {1}" : "divide({0}, {1})";
    case Op::remainder: return real ? "fmod({0}, {1})" : "modulo({0}, {1})";
    case Op::pow: return real ? "pow({0}, {1})" : "power({0}, {1})";
    case Op::hypot: return "hypotenuse({0}, {1})";
    case Op::minimum: return "{0} < {1} || {0} != {0} ? {0} : {1}";
    case Op::maximum: return "{0} > {1} || {0} != {0} ? {0} : {1}";
    case Op::bitwise_and: return "{0} & {1}";
    case Op::bitwise_or: return "{0} | {1}";
    case Op::bitwise_xor: return "{0} ^ {1}";
    case Op::equal: return "{0} == {1}";
    case Op::not_equal: return "{0} != {1}";
    case Op::less: return "{0} < {1}";
    case Op::less_equal: return "{0} <= {1}";
    case Op::where: return "{0} ? {1} : {2}";
    // The rest go by their own names, in CUDA or in the prelude.
    default: return std::string(info(op).name) + (info(op).arity == 1 ? "({0})" : "({0}, {1})");
  }
}

std::string spell_cast(DType from, DType to) {
  if (to == bool_) return "{0} != 0";
  if (!is_floating(from) || is_floating(to)) return "{0}";
  // These conversions saturate, though not all of them give 0 for NaN.
  const bool is_signed = is_signed_integer(to);
  std::string converted =
      text("({{0}} != {{0}} ? 0 : __{}2{}{}_rz({{0}}))", from == float32 ? "float" : "double",
           is_signed ? "" : "u", itemsize(to) == 8 ? "ll" : "int");
  if (itemsize(to) >= 4) return converted;
  const int count = 1 << (8 * itemsize(to));
  return is_signed ? text("max(min({}, {}), {})", converted, count / 2 - 1, -count / 2)
                   : text("min({}, {}u)", converted, count - 1);
}

}  // namespace

const gpu::Dialect& dialect() {
  static constexpr gpu::Dialect kCuda{kPrelude, "#pragma unroll", "__shared__", signature,
                                      spell,    spell_cast};
  return kCuda;
}

}  // namespace plait::cuda

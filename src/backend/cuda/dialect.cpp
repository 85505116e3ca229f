#include "backend/cuda/dialect.h"

#include "base/fail.h"
#include "base/immortal.h"

namespace plait::cuda {
namespace {

// It includes no header: NVRTC would spend most of its time on them, and they may not be there.
constexpr std::string_view kHeader = R"cuda(
typedef int i32; typedef unsigned u32; typedef long long i64; typedef unsigned long long u64;
typedef float f32; typedef double f64; typedef char* address;
#define UNROLL _Pragma("unroll")
#define SHARED __shared__
struct alignas(8) u32x2 {
  u32 x, y;
  u32x2() = default;
  u32x2(u32 a, u32 b) : x(a), y(b) {}
};
template <class T> struct alignas(16) Quad {
  T x, y, z, w;
  Quad() = default;
  Quad(T a, T b, T c, T d) : x(a), y(b), z(c), w(d) {}
  T& operator[](i32 i) { return (&x)[i]; }
};
typedef Quad<u32> u32x4; typedef Quad<u64> u64x4; typedef Quad<f32> f32x4; typedef Quad<f64> f64x4;
)cuda";

constexpr std::string_view kPrelude = R"cuda(
void barrier() { __syncthreads(); }
T shuffle_xor_T(T x, i32 distance) { return __shfl_xor_sync(~0u, x, distance); }

address advance(address p, idx count, i32 bytes) { return p + i64(count) * bytes; }
u32 load_u8(address p) { return *(unsigned char*)p; }
u32 load_u16(address p) { return *(unsigned short*)p; }
T load_T(address p) { return *(T*)p; }
u32x2 load_u32x2(address p) { return *(u32x2*)p; }
u32x4 load_u32x4(address p) { return *(u32x4*)p; }
void store_u8(address p, u32 word) { *(unsigned char*)p = word; }
void store_u16(address p, u32 word) { *(unsigned short*)p = word; }
void store_T(address p, T word) { *(T*)p = word; }
void store_u32x2(address p, u32x2 words) { *(u32x2*)p = words; }
void store_u32x4(address p, u32x4 words) { *(u32x4*)p = words; }
void atomic_max(address p, u32 word) { atomicMax((u32*)p, word); }

u32 bits_f32(f32 x) { return __float_as_uint(x); }
u64 bits_f64(f64 x) { return __double_as_longlong(x); }
f32 from_bits_f32(u32 bits) { return __uint_as_float(bits); }
f64 from_bits_f64(u64 bits) { return __longlong_as_double(bits); }
u32 multiply_high_u32(u32 a, u32 b) { return __umulhi(a, b); }

f32 widen_float16(u32 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)bits));
  return x;
}

u32 narrow_float16(f32 x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

F negative_F(F x) { return -x; }
F abs_F(F x) { return fabs(x); }
F round_F(F x) { return rint(x); }
F divide_F(F a, F b) { return a / b; }
F remainder_F(F a, F b) { return fmod(a, b); }

// CUDA's own may overflow beside the largest number.
F hypot_F(F a, F b) {
  const F large = fmax(fabs(a), fabs(b));
  return fabs(a) + fabs(b) == large ? large : hypot(a, b);
}
)cuda";

gpu::Prelude make_prelude() {
  gpu::Prelude prelude("");
  prelude.add(kPrelude);
  for (const char* name : {"floor", "ceil",  "trunc", "sqrt",  "exp",   "expm1", "log",  "log1p",
                           "log2",  "log10", "sin",   "cos",   "tan",   "asin",  "acos", "atan",
                           "sinh",  "cosh",  "tanh",  "asinh", "acosh", "atanh", "erf"}) {
    prelude.add(text("F {0}_F(F x) {{ return {0}(x); }}", name));
  }
  for (const char* name : {"pow", "atan2", "copysign", "nextafter"}) {
    prelude.add(text("F {0}_F(F a, F b) {{ return {0}(a, b); }}", name));
  }
  return prelude;
}

std::string begin_kernel(const gpu::Signature& signature) {
  std::string list;
  for (const auto& [name, type] : signature.parameters) {
    list += text("{}{} {}", list.empty() ? "" : ", ", type, name);
  }
  return text(
      "extern \"C\" __global__ void __launch_bounds__({}) kernel({}) {{\n"
      "  const i32 thread = threadIdx.x, block_index = blockIdx.x;\n",
      signature.threads, list);
}

}  // namespace

const gpu::Dialect& dialect() {
  static const Immortal<gpu::Dialect> cuda(
      gpu::Dialect{std::string(kHeader), make_prelude(), begin_kernel});
  return *cuda;
}

}  // namespace plait::cuda

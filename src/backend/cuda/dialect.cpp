#include "backend/cuda/dialect.h"

#include "backend/cuda/tensor_core_prelude.h"
#include "backend/stream/dialect.h"
#include "base/fail.h"
#include "base/immortal.h"

namespace plait::cuda {
namespace {

constexpr std::string_view kHeader = R"cuda(
struct alignas(64) TensorMap { char bytes[128]; };
#define tensor_map const __grid_constant__ TensorMap
#define SHARED __shared__
#define SHARED_INCREMENT(x) atomicAdd(&x, 1u)
#define AWAIT_COPIES(left) asm volatile("cp.async.wait_group %0;" :: "n"(left) : "memory")
)cuda";

constexpr std::string_view kPrelude = R"cuda(
// A kernel may start while the last one is ending (see `Api::launch_early`), so each begins with this.
void follow_last_kernel() {
  #if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  #endif
}

void barrier() { __syncthreads(); }
T shuffle_xor_T(T x, i32 distance) { return __shfl_xor_sync(~0u, x, distance); }
void warp_barrier() { __syncwarp(); }
u32 ballot(bool vote) { return __ballot_sync(~0u, vote); }
u32 count_bits(u32 word) { return __popc(word); }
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

// One instruction rounds two floats, on all but the oldest devices.
u32 narrow_two_bfloat16(f32 x, f32 y) {
  #if __CUDA_ARCH__ >= 800
  u32 bits;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(x), "f"(y));
  return bits;
  #else
  return narrow_bfloat16(x) | (narrow_bfloat16(y) << 16);
  #endif
}

u32 narrow_two_float16(f32 x, f32 y) {
  #if __CUDA_ARCH__ >= 800
  u32 bits;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(x), "f"(y));
  return bits;
  #else
  return narrow_float16(x) | (narrow_float16(y) << 16);
  #endif
}

f32 nearest_bfloat16(f32 x) { return from_bits_f32(narrow_two_bfloat16(0, x)); }

// It gives the NaN that the instruction does.
u32 narrow_bfloat16(f32 x) {
  const u32 bits = bits_f32(x);
  return x != x ? 0x7fffu : (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
}

F abs_F(F x) { return fabs(x); }
F round_F(F x) { return rint(x); }
F remainder_F(F a, F b) { return fmod(a, b); }
F residual_F(F a, F b, F c) { return fma(-b, c, a); }

// CUDA's own may overflow beside the largest number.
F hypot_F(F a, F b) {
  const F large = fmax(fabs(a), fabs(b));
  return fabs(a) + fabs(b) == large ? large : hypot(a, b);
}
)cuda";

constexpr std::string_view kDotOfBytes = R"cuda(
i32 dot_{0}(u32 weights, u32 x, i32 sum) {{
  #if __CUDA_ARCH__ >= 610
  asm("dp4a.{1}.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(x));
  #else
  for (i32 i = 0; i < 4; ++i) sum += {0}_at(weights, i) * int8_at(x, i);
  #endif
  return sum;
}}
)cuda";

gpu::Prelude make_prelude() {
  gpu::Prelude prelude = stream::common_prelude();
  prelude.add(kPrelude);
  prelude.add(text(kDotOfBytes, int8, "s32") + text(kDotOfBytes, uint8, "u32"));
  prelude.add(tensor_core_prelude());
  // Its own pow, log2 and log10 are not exact where they could be: three cubed
  // is 26.999999999999996.
  for (const char* name :
       {"floor", "ceil", "trunc", "sqrt", "exp",  "expm1", "log",   "log1p", "sin",   "cos", "tan",
        "asin",  "acos", "atan",  "sinh", "cosh", "tanh",  "asinh", "acosh", "atanh", "erf"}) {
    prelude.add(text("F {0}_F(F x) {{ return {0}(x); }}", name));
  }
  for (const char* name : {"atan2", "copysign", "nextafter"}) {
    prelude.add(text("F {0}_F(F a, F b) {{ return {0}(a, b); }}", name));
  }
  return prelude;
}

std::string begin_kernel(const gpu::Signature& signature) {
  return text(
      "extern \"C\" __global__ void __launch_bounds__({}{}) kernel({}) {{\n"
      "  const i32 thread = threadIdx.x, block_index = blockIdx.x;\n"
      "  follow_last_kernel();\n",
      signature.threads,
      signature.resident_blocks > 0 ? text(", {}", signature.resident_blocks) : "",
      stream::parameter_list(signature));
}

}  // namespace

const gpu::Dialect& dialect() {
  static const Immortal<gpu::Dialect> cuda(
      gpu::Dialect{stream::common_header().append(kHeader), make_prelude(), begin_kernel});
  return *cuda;
}

}  // namespace plait::cuda

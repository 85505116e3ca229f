#include "backend/rocm/dialect.h"

#include "backend/stream/dialect.h"
#include "base/fail.h"
#include "base/immortal.h"

namespace plait::rocm {
namespace {

// Without HIP's header there are only Clang's attributes and built-in functions. This pragma lets
// all that comes before the kernel be called from it.
constexpr std::string_view kOpening = "#pragma clang force_cuda_host_device begin";

constexpr std::string_view kHeader = R"hip(
#define SHARED __attribute__((shared))
template <class A, class B> auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B> auto max(A a, B b) { return a < b ? b : a; }
f32 fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
f64 fma(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
extern "C" f32 __ocml_sqrt_f32(f32);
extern "C" f64 __ocml_sqrt_f64(f64);
)hip";

// The maths is the portable prelude's, whose error is known. AMD's library is held only to OpenCL's
// bounds, which are wider than plait's.
constexpr std::string_view kPrelude = R"hip(
void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

u32 shuffle_word(u32 word, i32 distance) {
  const i32 lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0u));
  return __builtin_amdgcn_ds_bpermute((lane ^ distance) * 4, word);
}

T shuffle_xor_T(T x, i32 distance) {
  const u64 bits = __builtin_bit_cast(U, x);
  const u32 high = WIDTH > 32 ? shuffle_word(high_word(bits), distance) : 0u;
  return __builtin_bit_cast(T, U(join_words(shuffle_word(low_word(bits), distance), high)));
}

void atomic_max(address p, u32 word) {
  __hip_atomic_fetch_max((u32*)p, word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

U bits_F(F x) { return __builtin_bit_cast(U, x); }
F from_bits_F(U bits) { return __builtin_bit_cast(F, bits); }
u32 multiply_high_u32(u32 a, u32 b) { return high_word(u64(a) * b); }

f32 widen_float16(u32 bits) { return __builtin_bit_cast(_Float16, (unsigned short)bits); }

// The empty statement keeps the compiler from merging this rounding with that of what made x.
u32 narrow_float16(f32 x) {
  asm("" : "+v"(x));
  return __builtin_bit_cast(unsigned short, _Float16(x));
}

F sqrt_F(F x) { return __ocml_sqrt_F(x); }
f32 sqrt(f32 x) { return sqrt_f32(x); }
F residual_F(F a, F b, F c) { return fma(-b, c, a); }
)hip";

gpu::Prelude make_prelude() {
  gpu::Prelude prelude = stream::common_prelude();
  prelude.add(kPrelude);
  using Names = std::pair<const char*, const char*>;
  for (const auto& [op, builtin] :
       {Names{"abs", "fabs"}, Names{"round", "rint"}, Names{"floor", "floor"},
        Names{"ceil", "ceil"}, Names{"trunc", "trunc"}}) {
    prelude.add(text("f32 {}_f32(f32 x) {{ return __builtin_{}f(x); }}", op, builtin));
    prelude.add(text("f64 {}_f64(f64 x) {{ return __builtin_{}(x); }}", op, builtin));
  }
  return prelude;
}

std::string begin_kernel(const gpu::Signature& signature) {
  return text(
      "#pragma clang force_cuda_host_device end\n"
      "extern \"C\" __attribute__((global, amdgpu_flat_work_group_size({0}, {0})))\n"
      "void kernel({1}, i32 first_block) {{\n"
      "  const i32 thread = __builtin_amdgcn_workitem_id_x();\n"
      "  const i32 block_index = first_block + __builtin_amdgcn_workgroup_id_x();\n",
      signature.threads, stream::parameter_list(signature));
}

}  // namespace

const gpu::Dialect& dialect() {
  static const Immortal<gpu::Dialect> hip(gpu::Dialect{
      text("{}{}{}", kOpening, stream::common_header(), kHeader), make_prelude(), begin_kernel});
  return *hip;
}

}  // namespace plait::rocm

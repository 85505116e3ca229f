#include "backend/cuda/tensor_core_prelude.h"

#include "base/fail.h"

namespace plait::cuda {
namespace {

constexpr std::string_view kPrelude = R"cuda(
address shared_memory() {
  extern __shared__ __align__(1024) char memory[];
  return memory;
}

u32 swizzled(u32 lines, u32 line, u32 byte) {
  return (byte >> 7) * lines * 128 + line * 128 + ((byte & 127) ^ ((line & 7) << 4));
}

void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

void fence_for_warpgroups() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

void barrier_for_warpgroups() {
  fence_for_warpgroups();
  __syncthreads();
}

u64 tile_descriptor(u32 at, u32 panel_bytes) {
  const u32 groups_of_eight = 1024 >> 4, swizzle_128 = 1u << 30;
  return join_words(((at & 0x3ffff) >> 4) | (panel_bytes >> 4) << 16, groups_of_eight | swizzle_128);
}

u64 further(u64 descriptor, u32 bytes) { return join_words(low_word(descriptor) + (bytes >> 4), high_word(descriptor)); }

u32 tf32_bits(u32 bits) {
  u32 rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(bits)));
  return rounded;
}

void start_signal(u32 at, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(at), "r"(arrivals) : "memory");
  #if __CUDA_ARCH__ >= 900
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  #endif
}

void raise_signal(u32 at) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(at) : "memory"); }

void raise_signal_once_copied(u32 at) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" :: "r"(at) : "memory");
}

void raise_signal_after_bytes(u32 at, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(at), "r"(bytes) : "memory");
}

void copy_square(u32 to, const TensorMap* map, i32 x, i32 y, i32 z, u32 signal) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
      :: "r"(to), "l"(map), "r"(x), "r"(y), "r"(z), "r"(signal) : "memory");
}

void await_signal(u32 at, u32 parity) {
  for (u32 is_raised = 0; is_raised == 0;) {
    asm volatile("{ .reg .pred p; mbarrier."
        #if __CUDA_ARCH__ >= 900
        "try_wait"
        #else
        "test_wait"
        #endif
        ".parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
        : "=r"(is_raised) : "r"(at), "r"(parity) : "memory");
  }
}

void arrive_at(u32 gate, u32 threads) { asm volatile("bar.arrive %0, %1;" :: "r"(gate), "r"(threads) : "memory"); }
void meet_at(u32 gate, u32 threads) { asm volatile("bar.sync %0, %1;" :: "r"(gate), "r"(threads) : "memory"); }

void copy_up_to_16_bytes(u32 to, address from, i32 bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(from), "r"(bytes) : "memory");
}

f32 quick_exp(f32 x) {
  f32 power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
  return power;
}

f32 quick_reciprocal(f32 x) {
  f32 inverse;
  asm("rcp.approx.f32 %0, %1;" : "=f"(inverse) : "f"(x));
  return inverse;
}

f32 quick_divide(f32 a, f32 b) { return a * quick_reciprocal(b); }

// Near zero the difference would lose digits.
f32 quick_tanh(f32 x) {
  f32 power, inverse;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 2.88539008f));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(power + 1.0f));
  return fabs(x) < 0.002f ? x : fma(inverse, -2.0f, 1.0f);
}

f32 quick_minimum(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

f32 quick_maximum(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// A byte becomes the last digits of a power of two, which is then subtracted. `bias` is 128 for
// signed ones.
u32x2 four_bfloat16(u32 bytes, u32 bias) {
  u32 bits[4];
  UNROLL for (i32 i = 0; i < 4; ++i)
    bits[i] = bits_f32(from_bits_f32(__byte_perm(bytes ^ spread_uint8(bias), 0x4b000000u, 0x7650 + i)) - f32(0x800000 + bias));
  return u32x2(__byte_perm(bits[0], bits[1], 0x7632), __byte_perm(bits[2], bits[3], 0x7632));
}

u32x2 four_float16(u32 bytes, u32 bias) {
  const u32 own = bytes ^ spread_uint8(bias);
  return subtract_four_float16(u32x2(__byte_perm(own, 0x64u, 0x4140), __byte_perm(own, 0x64u, 0x4342)),
                               spread_float16(f32(1024 + bias)));
}
)cuda";

/// Each is one fused multiply-add, which rounds once, as computing in float32 and rounding does.
std::string fours_definitions(DType dtype) {
  return text(
      "u32x2 spread_{0}(f32 x) {{ const u32 two = narrow_two_{0}(x, x); return u32x2(two, two); "
      "}}\n"
      "u32x2 fma_four_{0}(u32x2 a, u32x2 b, u32x2 c) {{\n  u32x2 r;\n"
      "  asm(\"fma.rn.{1}x2 %0, %1, %2, %3;\" : \"=r\"(r.x) : \"r\"(a.x), \"r\"(b.x), "
      "\"r\"(c.x));\n"
      "  asm(\"fma.rn.{1}x2 %0, %1, %2, %3;\" : \"=r\"(r.y) : \"r\"(a.y), \"r\"(b.y), "
      "\"r\"(c.y));\n"
      "  return r;\n}}\n"
      "u32x2 add_four_{0}(u32x2 a, u32x2 b) {{ return fma_four_{0}(b, spread_{0}(1), a); }}\n"
      "u32x2 subtract_four_{0}(u32x2 a, u32x2 b) {{ return fma_four_{0}(b, spread_{0}(-1), a); }}\n"
      "u32x2 multiply_four_{0}(u32x2 a, u32x2 b) {{ return fma_four_{0}(a, b, spread_{0}(-0.0f)); "
      "}}\n",
      dtype, ptx_name(dtype));
}

/// Zeros come instead unless `is_inside`.
std::string copy_definition(int bytes) {
  return text(
      "void copy_{0}_bytes(u32 to, address from, bool is_inside) {{\n"
      "  asm volatile(\"cp.async.{1}.shared.global [%0], [%1], {0}, %2;\"\n"
      "      :: \"r\"(to), \"l\"(from), \"r\"(is_inside ? {0} : 0) : \"memory\");\n}}\n",
      bytes, bytes == 16 ? "cg" : "ca");
}

std::string load_definition(bool is_transposed) {
  return text(
      "u32x4 load_matrices{}(u32 at) {{\n  u32x4 r;\n"
      "  asm volatile(\"ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];\"\n"
      "      : \"=r\"(r.x), \"=r\"(r.y), \"=r\"(r.z), \"=r\"(r.w) : \"r\"(at));\n  return r;\n}}\n",
      is_transposed ? "_transposed" : "", is_transposed ? ".trans" : "");
}

std::string multiply_definition(DType dtype) {
  return text(
      "void multiply_add_{0}(f32* sum, u32x4 a, u32 b0, u32 b1) {{\n"
      "  asm volatile(\"mma.sync.aligned.m16n8k{1}.row.col.f32.{2}.{2}.f32 \"\n"
      "      \"{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};\"\n"
      "      : \"+f\"(sum[0]), \"+f\"(sum[1]), \"+f\"(sum[2]), \"+f\"(sum[3])\n"
      "      : \"r\"(a.x), \"r\"(a.y), \"r\"(a.z), \"r\"(a.w), \"r\"(b0), \"r\"(b1));\n}}\n",
      dtype, 32 / itemsize(dtype), ptx_name(dtype));
}

}  // namespace

std::string_view ptx_name(DType dtype) {
  return dtype == float16 ? "f16" : dtype == bfloat16 ? "bf16" : "tf32";
}

std::string warpgroup_product(const WarpgroupProduct& product) {
  const int count = product.columns / 2;
  std::string numbers;
  std::string sums;
  for (int j = 0; j < count; ++j) {
    numbers += text("{}%{}", j == 0 ? "" : ", ", j);
    sums += text(R"({}"{}f"({}[{}]))", j == 0 ? "" : ", ", product.adds ? '+' : '=', product.sums,
                 product.first_sum + j);
  }
  const int word = product.first_left_word;
  const std::string left =
      word < 0 ? text(R"("l"({}))", product.left)
               : text(R"("r"({0}[{1}]), "r"({0}[{2}]), "r"({0}[{3}]), "r"({0}[{4}]))", product.left,
                      word, word + 1, word + 2, word + 3);
  return text(
      R"(asm volatile("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{{2}}}, {3}, %{4}, )"
      R"({5:d}, 1, 1, {6}{7:d};" : {8} : "l"({9}), {10});)",
      product.columns, ptx_name(product.dtype), numbers,
      word < 0 ? text("%{}", count + 1)
               : text("{{%{}, %{}, %{}, %{}}}", count + 1, count + 2, count + 3, count + 4),
      count, product.adds, word < 0 ? text("{:d}, ", product.turns_left) : "", product.turns_right,
      sums, product.right, left);
}

std::string tensor_core_prelude() {
  std::string all = fours_definitions(float16) + fours_definitions(bfloat16);
  all += kPrelude;
  for (const int bytes : {4, 8, 16}) all += copy_definition(bytes);
  for (const DType dtype : {float16, bfloat16, float32}) all += multiply_definition(dtype);
  return all + load_definition(false) + load_definition(true);
}

}  // namespace plait::cuda

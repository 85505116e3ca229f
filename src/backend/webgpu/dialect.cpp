#include "backend/webgpu/dialect.h"

#include "backend/webgpu/pipeline.h"
#include "backend/webgpu/wgsl/statements.h"
#include "base/fail.h"

namespace plait::webgpu {
namespace {

/// No compiler may know that a value is infinite or NaN, since it may assume that none is.
constexpr std::string_view kPrelude = R"prelude(
F infinity_F() { return from_bits_F((U(2 * BIAS + 1) << FRACTION) | U(zero)); }
F nan_F() { return from_bits_F((U(4 * BIAS + 3) << (FRACTION - 1)) | U(zero)); }

T shuffle_xor_T(T x, i32 distance) { return subgroupShuffleXor(x, u32(distance)); }
u64 shuffle_xor_u64(u64 x, i32 distance) {
  return join_words(shuffle_xor_u32(low_word(x), distance), shuffle_xor_u32(high_word(x), distance));
}
i64 shuffle_xor_i64(i64 x, i32 distance) { return i64(shuffle_xor_u64(u64(x), distance)); }
f64 shuffle_xor_f64(f64 x, i32 distance) { return from_bits_f64(shuffle_xor_u64(bits_f64(x), distance)); }
)prelude";

constexpr std::string_view kWideProduct = R"prelude(
u32 multiply_high_u32(u32 a, u32 b) { return high_word(u64(a) * u64(b)); }
)prelude";

constexpr std::string_view kProductOfHalves = R"prelude(
u32 multiply_high_u32(u32 a, u32 b) {
  const u32 middle = (a >> 16) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16);
  const u32 other = (a & 0xffffu) * (b >> 16) + (middle & 0xffffu);
  return (a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16);
}
)prelude";

std::string entry_point(const gpu::Signature& signature) {
  return text(
      "@compute @workgroup_size({0}) fn main(@builtin(workgroup_id) block: vec3u, "
      "@builtin(local_invocation_index) thread: u32) {{\n"
      "  kernel_(i32(thread) & ({0} - 1), i32(arguments.first_block + block.x));\n}}\n",
      signature.threads);
}

std::string to_wgsl(std::string_view code, const gpu::Signature& signature,
                    const Capabilities& capabilities) {
  if (passed_bytes(signature.bytes) > kMaxArgumentBytes) {
    fail<DeviceError>("webgpu: a kernel's {} bytes of arguments are past the limit of {}",
                      signature.bytes, kMaxArgumentBytes);
  }
  const std::vector<Binding> bindings = bindings_of(signature.addresses);
  auto address = signature.addresses.begin();
  wgsl::Names names{{"zero", {"arguments.zero", "u32"}}};
  std::string members;
  for (const auto& [name, type] : signature.parameters) {
    // An address's low word is its offset.
    const bool is_address = type == "address";
    members += text("  {}_: {},\n", name, is_address ? "vec2u" : type);
    names[name] = {.text = text("arguments.{}_{}", name, is_address ? ".x" : ""),
                   .type = type,
                   .binding = is_address ? binding_of(address++->memory, bindings) : -1};
  }
  wgsl::Buffers buffers(bindings);
  const std::string functions = wgsl::translate(code, std::move(names), buffers);
  return text(
      "struct Arguments {{\n  first_block: u32,\n  zero: u32,\n{}}}\n{} arguments: "
      "Arguments;\n{}{}{}",
      members,
      are_pushed(signature.bytes, capabilities)
          ? "var<push_constant>"
          : text("@group(0) @binding({}) var<uniform>", bindings.size()),
      buffers.declarations(), functions, entry_point(signature));
}

}  // namespace

gpu::Dialect make_dialect(const Capabilities& capabilities) {
  gpu::Prelude prelude("lf");
  prelude.add(kPrelude);
  prelude.add(capabilities.has_int64() ? kWideProduct : kProductOfHalves);
  return {"", std::move(prelude),
          [](const gpu::Signature&) { return "void kernel(i32 thread, i32 block_index) {\n"; },
          [&](std::string_view code, const gpu::Signature& signature) {
            return to_wgsl(code, signature, capabilities);
          }};
}

}  // namespace plait::webgpu

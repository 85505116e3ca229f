#include "backend/cpu/jit/encoder.h"

#include <new>

#include "base/fail.h"

namespace plait::cpu::jit {
namespace {

using Xbyak::Operand;
using Xbyak::Xmm;
using Xbyak::Ymm;
using Xbyak::Zmm;

/// Xbyak's own would make the memory executable.
struct PlainAllocator final : Xbyak::Allocator {
  static constexpr std::align_val_t kAlignment{Encoder::kSlot};

  std::uint8_t* alloc(std::size_t size) override {
    return static_cast<std::uint8_t*>(::operator new(size, kAlignment));
  }
  void free(std::uint8_t* memory) override { ::operator delete(memory, kAlignment); }
  bool useProtect() const override { return false; }
};

PlainAllocator* plain_allocator() {
  static PlainAllocator allocator;
  return &allocator;
}

constexpr std::size_t kFirstCapacity = 16384;

/// The least register that holds so many bytes.
Xmm vector(Place place, int bytes) {
  if (bytes <= 16) return Xmm(place.index);
  return Xmm(place.index, bytes == 32 ? Operand::YMM : Operand::ZMM, 8 * bytes);
}

Xmm result_of(const Instruction<Place>& instruction) {
  return vector(instruction.out, instruction.width * instruction.lanes);
}

Xmm argument_of(const Instruction<Place>& instruction, int k) {
  return vector(instruction.in[k], instruction.argument_width * instruction.lanes);
}

}  // namespace

Encoder::Encoder(int vector_bytes)
    : CodeGenerator(kFirstCapacity, Xbyak::AutoGrow, plain_allocator()),
      vector_bytes_(vector_bytes) {
  setDefaultJmpNEAR(true);
}

void Encoder::write_constants(std::span<const Node> constants) {
  align(kSlot);
  L(constants_.emplace());
  for (const Node& constant : constants) {
    for (int at = 0; at < kSlot; at += constant.width) db(constant.immediate, constant.width);
  }
}

Xbyak::Address Encoder::slot(Place place) {
  const int offset = place.index * kSlot;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a loop's constants are written first.
  return place.kind == Place::Kind::stack ? ptr[rsp + offset] : ptr[rip + *constants_ + offset];
}

void Encoder::compute(const Instruction<Place>& instruction) {
  const int count = arity(instruction.code);
  if (count == 1) {
    unary(instruction);
    return;
  }
  const auto encode = [&](const Operand& last) {
    count == 2 ? binary(instruction, last) : ternary(instruction, last);
  };
  const Place last = instruction.in[count - 1];
  last.is_register() ? encode(argument_of(instruction, count - 1)) : encode(slot(last));
}

void Encoder::load(const Instruction<Place>& instruction, const Xbyak::Address& from,
                   bool broadcasts) {
  const Xmm out = result_of(instruction);
  switch (broadcasts ? instruction.width : instruction.width * instruction.lanes) {
    case 1: vpbroadcastb(out, from); break;
    case 2: vpbroadcastw(out, from); break;
    case 4: vbroadcastss(out, from); break;
    case 8: vpbroadcastq(out, from); break;
    default: vmovups(out, from);
  }
}

void Encoder::store(const Instruction<Place>& instruction, const Xbyak::Address& to, bool streams) {
  const Xmm value = argument_of(instruction, 0);
  switch (instruction.width * instruction.lanes) {
    case 1: vpextrb(to, value, 0); break;
    case 2: vpextrw(to, value, 0); break;
    case 4: vmovss(to, value); break;
    case 8: vmovsd(to, value); break;
    default: streams ? vmovntps(to, value) : vmovups(to, value);
  }
}

void Encoder::copy(const Instruction<Place>& instruction) {
  if (!instruction.out.is_register()) {
    vmovaps(slot(instruction.out), argument_of(instruction, 0));
  } else if (!instruction.in[0].is_register()) {
    vmovaps(result_of(instruction), slot(instruction.in[0]));
  } else if (instruction.out != instruction.in[0]) {
    vmovaps(result_of(instruction), argument_of(instruction, 0));
  }
}

void Encoder::unary(const Instruction<Place>& instruction) {
  constexpr std::uint8_t kInCurrentRounding = 4;
  const Xmm out = result_of(instruction);
  const Xmm x = argument_of(instruction, 0);
  const auto immediate = static_cast<std::uint8_t>(instruction.immediate);
  const bool wide = instruction.width == 8;
  switch (instruction.code) {
    case Code::copy: copy(instruction); break;
    case Code::upper_half:
      if (const int bytes = instruction.width * instruction.lanes; bytes == 32) {
        vextractf64x4(out, Zmm(x.getIdx()), 1);
      } else if (bytes == 16) {
        has_avx512() ? vextractf32x4(out, Ymm(x.getIdx()), 1)
                     : vextractf128(out, Ymm(x.getIdx()), 1);
      } else {
        vpsrldq(out, x, bytes);
      }
      break;
    case Code::sqrt: wide ? vsqrtpd(out, x) : vsqrtps(out, x); break;
    case Code::round:
      if (has_avx512()) {
        wide ? vrndscalepd(out, x, immediate) : vrndscaleps(out, x, immediate);
      } else {
        wide ? vroundpd(out, x, immediate) : vroundps(out, x, immediate);
      }
      break;
    case Code::shift_left_by: vpslld(out, x, immediate); break;
    case Code::shift_right_by: wide ? vpsrlq(out, x, immediate) : vpsrld(out, x, immediate); break;
    case Code::shift_right_signed_by: vpsrad(out, x, immediate); break;
    case Code::extend:
    case Code::extend_signed: extend(instruction); break;
    case Code::pack: pack(instruction); break;
    case Code::int_to_float: wide ? vcvtdq2pd(out, x) : vcvtdq2ps(out, x); break;
    case Code::float_to_int:
      instruction.argument_width == 8 ? vcvttpd2dq(out, x) : vcvttps2dq(out, x);
      break;
    case Code::resize_float: wide ? vcvtps2pd(out, x) : vcvtpd2ps(out, x); break;
    case Code::half_to_float: vcvtph2ps(out, x); break;
    case Code::float_to_half: vcvtps2ph(out, x, kInCurrentRounding); break;
    default: internal_error("a vector instruction has no encoding");
  }
}

void Encoder::extend(const Instruction<Place>& instruction) {
  const Xmm out = result_of(instruction);
  const Xmm x = argument_of(instruction, 0);
  const bool is_signed = instruction.code == Code::extend_signed;
  // The widths, as two digits.
  switch (10 * instruction.argument_width + instruction.width) {
    case 12: is_signed ? vpmovsxbw(out, x) : vpmovzxbw(out, x); break;
    case 14: is_signed ? vpmovsxbd(out, x) : vpmovzxbd(out, x); break;
    case 18: is_signed ? vpmovsxbq(out, x) : vpmovzxbq(out, x); break;
    case 24: is_signed ? vpmovsxwd(out, x) : vpmovzxwd(out, x); break;
    case 28: is_signed ? vpmovsxwq(out, x) : vpmovzxwq(out, x); break;
    default: is_signed ? vpmovsxdq(out, x) : vpmovzxdq(out, x);
  }
}

void Encoder::pack(const Instruction<Place>& instruction) {
  constexpr std::uint8_t kEvenFirst = 0b1000;
  const Xmm x = argument_of(instruction, 0);
  const int width = instruction.width;
  if (has_avx512()) {
    const Xmm out = result_of(instruction);
    width == 4 ? vpmovqd(out, x) : width == 2 ? vpmovdw(out, x) : vpmovwb(out, x);
    return;
  }
  // These pack within each half of a register.
  const Xmm out = vector(instruction.out, 2 * width * instruction.lanes);
  width == 4   ? vpshufd(out, x, kEvenFirst)
  : width == 2 ? vpackusdw(out, x, x)
               : vpackuswb(out, x, x);
  if (out.isYMM()) vpermq(Ymm(out.getIdx()), out, kEvenFirst);
}

void Encoder::binary(const Instruction<Place>& instruction, const Operand& b) {
  const Xmm out = result_of(instruction);
  const Xmm a = argument_of(instruction, 0);
  const bool wide = instruction.width == 8;
  switch (instruction.code) {
    case Code::add_floats: wide ? vaddpd(out, a, b) : vaddps(out, a, b); break;
    case Code::subtract_floats: wide ? vsubpd(out, a, b) : vsubps(out, a, b); break;
    case Code::multiply_floats: wide ? vmulpd(out, a, b) : vmulps(out, a, b); break;
    case Code::divide_floats: wide ? vdivpd(out, a, b) : vdivps(out, a, b); break;
    case Code::min_floats: wide ? vminpd(out, a, b) : vminps(out, a, b); break;
    case Code::max_floats: wide ? vmaxpd(out, a, b) : vmaxps(out, a, b); break;
    case Code::add: wide ? vpaddq(out, a, b) : vpaddd(out, a, b); break;
    case Code::subtract: wide ? vpsubq(out, a, b) : vpsubd(out, a, b); break;
    case Code::multiply: vpmulld(out, a, b); break;
    case Code::min_signed: vpminsd(out, a, b); break;
    case Code::max_signed: vpmaxsd(out, a, b); break;
    case Code::min_unsigned: vpminud(out, a, b); break;
    case Code::max_unsigned: vpmaxud(out, a, b); break;
    case Code::shift_right_signed: vpsravd(out, a, b); break;
    case Code::shift_left: wide ? vpsllvq(out, a, b) : vpsllvd(out, a, b); break;
    case Code::shift_right: wide ? vpsrlvq(out, a, b) : vpsrlvd(out, a, b); break;
    case Code::bit_and: vandps(out, a, b); break;
    case Code::bit_or: vorps(out, a, b); break;
    case Code::bit_xor: vxorps(out, a, b); break;
    case Code::clear_bits: vandnps(out, a, b); break;
    default: compare(instruction, b);
  }
}

void Encoder::compare(const Instruction<Place>& instruction, const Operand& b) {
  const Xmm out = result_of(instruction);
  const Xmm a = argument_of(instruction, 0);
  const bool wide = instruction.width == 8;
  const auto into = [&](const auto& mask) {
    if (instruction.code == Code::equal) {
      wide ? vpcmpeqq(mask, a, b) : vpcmpeqd(mask, a, b);
    } else if (instruction.code == Code::greater) {
      wide ? vpcmpgtq(mask, a, b) : vpcmpgtd(mask, a, b);
    } else {
      const auto predicate = static_cast<std::uint8_t>(instruction.immediate);
      wide ? vcmppd(mask, a, b, predicate) : vcmpps(mask, a, b, predicate);
    }
  };
  if (has_avx512()) {
    into(k1);
    wide ? vpmovm2q(out, k1) : vpmovm2d(out, k1);
  } else {
    into(out);
  }
}

/// Each of these overwrites one of its three arguments. Those that multiply are only of float32.
void Encoder::ternary(const Instruction<Place>& instruction, const Operand& c) {
  const Xmm out = result_of(instruction);
  const Xmm a = argument_of(instruction, 0);
  const Xmm b = argument_of(instruction, 1);
  const bool selects = instruction.code == Code::select;
  const bool adds = instruction.code == Code::multiply_add;
  if (selects && !has_avx512()) {
    vblendvps(out, b, c, a);
  } else if (out == a || out == b) {
    const Xmm& other = out == a ? b : a;
    // The truth tables of "out ? c : other" and "other ? c : out".
    if (selects) vpternlogd(out, other, c, out == a ? 0xac : 0xb8);
    if (!selects) adds ? vfmadd213ps(out, other, c) : vfnmadd213ps(out, other, c);
  } else {
    if (instruction.out != instruction.in[2]) vmovaps(out, c);
    // That of "a ? out : b".
    if (selects) vpternlogd(out, a, b, 0xe2);
    if (!selects) adds ? vfmadd231ps(out, a, b) : vfnmadd231ps(out, a, b);
  }
}

}  // namespace plait::cpu::jit

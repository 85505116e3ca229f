// Vector instructions as the bytes of AVX2 or AVX-512.
#pragma once

#include <xbyak/xbyak.h>

#include <cstdint>
#include <optional>
#include <span>

#include "backend/cpu/jit/registers.h"

namespace plait::cpu::jit {

/// It writes to ordinary memory, and its code runs at any address that is a multiple of a slot.
class Encoder : public Xbyak::CodeGenerator {
 public:
  /// The bytes of a slot of the stack or of the constants.
  static constexpr int kSlot = 64;

  explicit Encoder(int vector_bytes);

  int vector_bytes() const { return vector_bytes_; }
  int registers() const { return has_avx512() ? 32 : 16; }

  /// Writes the slots that later instructions mean by their constants.
  void write_constants(std::span<const Node> constants);

  /// Any instruction but those that access a port.
  void compute(const Instruction<Place>& instruction);

  void load(const Instruction<Place>& instruction, const Xbyak::Address& from, bool broadcasts);
  void store(const Instruction<Place>& instruction, const Xbyak::Address& to, bool streams);

 private:
  bool has_avx512() const { return vector_bytes_ == 64; }
  Xbyak::Address slot(Place place);

  void copy(const Instruction<Place>& instruction);
  void unary(const Instruction<Place>& instruction);
  void extend(const Instruction<Place>& instruction);
  void pack(const Instruction<Place>& instruction);
  void binary(const Instruction<Place>& instruction, const Xbyak::Operand& b);
  void compare(const Instruction<Place>& instruction, const Xbyak::Operand& b);
  void ternary(const Instruction<Place>& instruction, const Xbyak::Operand& c);

  int vector_bytes_;
  std::optional<Xbyak::Label> constants_;
};

}  // namespace plait::cpu::jit

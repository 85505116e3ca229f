// Values and ops as expressions of generated code. No dtype is complex.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kernel/program.h"
#include "plait/dtype.h"

namespace plait::gpu {

/// The type that holds a value in a register or in shared memory. It has 32 or 64 bits.
std::string_view type_name(DType dtype);
int register_bytes(DType dtype);

/// An op on arguments of `dtype`, each of which is a name or an element of an array.
std::string spell(kernel::Op op, DType dtype, std::span<const std::string> arguments);
std::string spell_cast(DType from, DType to, std::string_view value);
/// For a cast or an elementwise op of a Program.
std::string spell(const kernel::Program& program, const kernel::Instruction& instruction,
                  std::span<const std::string> arguments);

/// The lowest or highest value of the type that holds `dtype`.
std::string extreme(DType dtype, bool highest);

/// The address of element `at`.
std::string address_of(DType dtype, std::string_view pointer, std::string_view at);

/// Neighbouring elements that one instruction loads or stores: 1, 2, 4, 8 or 16 aligned bytes.
struct Pack {
  DType dtype;
  int count = 1;

  /// The type of its bits in a register.
  std::string_view type() const;
  std::string zeros() const;
  std::string load(std::string_view address) const;
  /// Element `i` of the bits that `load` gave.
  std::string element(std::string_view bits, int i) const;
  /// The reverse, for all its elements.
  std::string bits(std::span<const std::string> values) const;
  /// Statements.
  std::string store_bits(std::string_view address, std::string_view bits) const;
  std::string store(std::string_view address, std::span<const std::string> values) const {
    return store_bits(address, bits(values));
  }
};

/// One element, as an expression and as a statement.
std::string load(DType dtype, std::string_view pointer, std::string_view at);
std::string store(DType dtype, std::string_view pointer, std::string_view at, std::string value);

}  // namespace plait::gpu

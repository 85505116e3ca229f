// The kernel that does all elementwise work and all reductions.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "base/layout.h"
#include "kernel/op.h"
#include "plait/dtype.h"

namespace plait::kernel {

/// A block of a device's memory. Only the backend that allocated it knows what it points to.
using Memory = void*;

/// The result of an instruction: its position in the code.
using Value = std::uint16_t;

/// No instruction is complex. Only `scalar`, `cast` and the three loads may have a 16-bit float
/// dtype, and their results are held as float32; such a cast takes a float32 or a float64.
struct Instruction {
  Op op;
  DType dtype;
  std::array<Value, 3> args{};  // `info(op).arity` of them; then the operand or scalar, if any.

  std::span<const Value> inputs() const { return std::span(args).first(info(op).arity); }
  int slot() const { return args[info(op).arity]; }
};

/// What a load, a store or an `index` refers to: a position for every point of the loop.
struct Operand {
  Memory memory = nullptr;  // Null for an `index`, whose value is the position itself.
  DType dtype = int64;
  std::int64_t offset = 0;
  Strides strides;
  std::int64_t gather_stride = 0;  // A gather adds its argument times this.
  std::int64_t gather_extent = 1;  // The argument is below this.
  /// A guarded load subtracts this, so that `offset` is that of an element which exists.
  std::int64_t guard_shift = 0;
};

struct Store {
  Value value;
  std::uint16_t operand;
};

/// One loop nest. The first `outer_rank` axes pick a row, and reductions run over the others.
///
/// A store varies along all of the reduced axes or along none. No
/// two points store to one position. A position that is both loaded and stored is so at one point
/// of the loop alone, and the load sees the old value.
struct Program {
  std::vector<Instruction> code;
  std::vector<Store> stores;
  std::vector<Operand> operands;
  std::vector<std::uint64_t> scalars;  // Each holds the bytes of its compute type.
  Shape extents;
  int outer_rank = 0;
  bool may_abandon = false;  // Whether it overwrites nothing of value, and so may stop half way.

  int rank() const { return extents.size(); }
  /// The value that the next instruction would give.
  Value end() const { return static_cast<Value>(code.size()); }
  std::int64_t rows() const;
  std::int64_t row_length() const;
  Layout layout_of(const Operand& operand) const {
    return {extents, operand.strides, operand.offset};
  }

  Value emit(Op op, DType dtype, std::array<Value, 3> args) {
    code.push_back({op, dtype, args});
    return static_cast<Value>(code.size() - 1);
  }
  std::uint16_t add(Operand operand) {
    operands.push_back(std::move(operand));
    return static_cast<std::uint16_t>(operands.size() - 1);
  }

  /// Empties the program and keeps its capacity.
  void clear();
};

template <class T>
std::uint64_t scalar_bits(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

/// Puts a program into the form that backends expect, given which of its axes are reduced (nonzero
/// in `reduced`): no dead code, and as few axes as can be, those with small strides last. There is
/// always an outer axis, and it alone may have an extent of one.
void normalise(Program& program, const Shape& reduced);

/// A program that copies, and casts if the dtypes differ. Complex dtypes are not allowed.
Program copy_program(const Shape& extents, Operand from, Operand to);

/// The bytes that an operand covers, counting a broadcast element once.
std::int64_t distinct_bytes(const Program& program, const Operand& operand);

/// Whether operand `i` and the next interleave as a complex number's parts do. Both are stored to,
/// or neither is.
bool begins_pair(const Program& program, std::size_t i);

/// The axis along which the operand's elements lie closest together, or -1 if it has one element.
int fastest_axis(const Operand& operand);

/// Whether most of the memory that a reduction touches runs along rows rather than across them.
bool runs_along_rows(const Program& program);

/// An axis other than the last along which some operand's elements lie closest together, or -1.
/// Such an operand is best moved in square tiles.
int transposed_axis(const Program& program);

}  // namespace plait::kernel

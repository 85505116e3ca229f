// The kernels of the factorisations. Each is a fixed text in the emitter's C, in which sizes and
// strides are arguments, so it is compiled once for a dtype and a size of block.
//
// A launch has a grid of tasks for each matrix of the batch, and a team of threads does each task.
// Small teams share a block, so one text serves a large matrix and a crowd of tiny ones. It has:
//
// - `row` and `column`, its place in a grid of `rows` and `columns`; and `lane`, its place in
// `team`;
// - `a[i, j]` for an element of the operand `a`, or `a[i]` in its first column, to read or assign;
// - the type `E` of the first operand's elements, `F` of their parts and `U` of those parts' bits;
//   `WIDTH`, `FRACTION` and names that end in `_F`, as in a prelude; and `THREADS`, in the block;
// - the arithmetic in `elements.inc`; and `team_sum`, `team_max` and `team_product` of an `F`,
// which
//   every thread must reach together, as it must a barrier;
// - the shared array `room`, of as many elements as the constant `ROOM` says, if it is given.
//
// A barrier orders only shared memory, so no thread may read an element that another one writes.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "backend/gpu/limits.h"
#include "backend/gpu/linalg/matrix.h"
#include "backend/gpu/source.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu::linalg {

/// Its address tells it from others, so it must be a constant of the program.
struct Routine {
  std::string_view code;
  std::string_view opening = {};  // What comes first, and is shared with other routines.
};

struct Grid {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  int team = 1;               // A power of two.
  std::int64_t accesses = 1;  // Of a task to memory, roughly, or work that takes as long.
};

/// What a name in a routine stands for. It does not own its matrix.
struct Operand {
  enum class Kind : std::uint8_t { input, output, number, constant };

  const char* name;
  Kind kind;
  const Matrix* matrix = nullptr;
  std::int64_t value = 0;
};

inline Operand input(const char* name, const Matrix& x) { return {name, Operand::Kind::input, &x}; }
/// It may be read too.
inline Operand output(const char* name, const Matrix& x) {
  return {name, Operand::Kind::output, &x};
}
/// An argument of type `i32`.
inline Operand number(const char* name, std::int64_t value) {
  return {name, Operand::Kind::number, nullptr, value};
}
inline Operand flag(const char* name, bool is_set) { return number(name, is_set ? 1 : 0); }
/// A literal, for each value of which the routine is compiled.
inline Operand constant(const char* name, std::int64_t value) {
  return {name, Operand::Kind::constant, nullptr, value};
}

/// One launch of a routine. The first operand is a matrix, and has the batch that all have.
class RoutineKernel {
 public:
  RoutineKernel(const Routine& routine, const Grid& grid, std::span<const Operand> operands,
                const Limits& limits)
      : routine_(routine), grid_(grid), operands_(operands), limits_(limits) {}

  bool is_wide() const;
  int threads() const { return std::max(grid_.team, limits_.usual_threads()); }
  std::int64_t blocks() const;
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments) const;
  void write(Source& out) const;
  /// With the functions that routines call.
  Dialect extended(Dialect dialect) const;

 private:
  const Matrix& first() const { return *operands_[0].matrix; }
  std::int64_t tasks() const { return first().batch * grid_.rows * grid_.columns; }
  /// With the types and constants of this launch in place of their names.
  std::string specialised(std::string_view code) const;

  const Routine& routine_;
  Grid grid_;
  std::span<const Operand> operands_;
  const Limits& limits_;
};

}  // namespace plait::gpu::linalg

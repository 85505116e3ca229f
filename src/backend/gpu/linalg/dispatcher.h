#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "backend/gpu/linalg/routine.h"
#include "base/function_ref.h"
#include "base/interrupt.h"

namespace plait::gpu::linalg {

/// The most turns that a thread takes over one long vector. That keeps a block far from any
/// watchdog, and within the 65,535 turns after which lavapipe ends all loops.
inline constexpr std::int64_t kMaxTurns = 256;

/// Launches the routines of one factorisation, and lends them memory.
class Dispatcher {
 public:
  Dispatcher(const Limits& limits, FunctionRef<kernel::Memory(std::int64_t)> workspace,
             FunctionRef<void(const RoutineKernel&)> launch)
      : limits_(limits), workspace_(workspace), launch_(launch) {}

  const Limits& limits() const { return limits_; }

  /// Does nothing if the grid is empty.
  void run(const Routine& routine, const Grid& grid, std::initializer_list<Operand> operands) const;

  /// Column-major, and not yet written.
  Matrix temporary(DType dtype, std::int64_t batch, std::int64_t rows, std::int64_t columns);
  Matrix temporary(const Matrix& like, std::int64_t rows, std::int64_t columns) {
    return temporary(like.dtype, like.batch, rows, columns);
  }

  /// For so many tasks, each of which goes along `length` elements: enough threads to fill the
  /// device, and at most a block of the usual size.
  int team_for(std::int64_t tasks, std::int64_t length) const;
  /// The same, up to the largest block there is, for a routine whose few tasks hold up all else.
  int large_team_for(std::int64_t tasks, std::int64_t length) const;

  /// The side of the largest square that one team factorises, in shared memory.
  std::int64_t block_side(DType dtype) const;

 private:
  struct Block {
    std::shared_ptr<void> memory;
    std::int64_t bytes;
  };

  const Limits& limits_;
  FunctionRef<kernel::Memory(std::int64_t)> workspace_;
  FunctionRef<void(const RoutineKernel&)> launch_;
  Interrupt interrupt_ = Interrupt::current();
  std::vector<Block> blocks_;  // Smallest first.
};

/// The least power of two that is not below `count`.
std::int64_t power_of_two_from(std::int64_t count);

}  // namespace plait::gpu::linalg

#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "kernel/program.h"
#include "planner/dataflow.h"
#include "planner/loop.h"
#include "planner/plan.h"

namespace plait::planner {

/// A node's value in a Program. A real one has no use for `imag`.
struct Parts {
  kernel::Value real = 0;
  kernel::Value imag = 0;
};

/// Turns nodes into instructions. Here complex values become pairs of real ones, and arithmetic on
/// 16-bit floats becomes float32 arithmetic and a rounding, so that no backend deals with either.
class ProgramBuilder {
 public:
  void reset(const Limits& limits);

  Parts constant(const Node& node);
  Parts index(DType dtype, Loop::MapId map);
  /// A load with no memory, which stands for the result of the kernel's own product.
  Parts product(const Node& node, Loop::MapId map);
  Parts load(const Node& stored, Loop::MapId map);
  /// For a map that holds only where `guard` is true.
  Parts guarded_load(const Node& stored, Loop::MapId map, kernel::Value guard);
  Parts gather(const Node& stored, Loop::MapId map, Parts index);

  /// Whether a coordinate is below `at`, and whether it is not. Both are false outside `within`.
  std::array<kernel::Value, 2> guards(kernel::Value coordinate, std::int64_t at,
                                      std::optional<kernel::Value> within);
  Parts select(DType dtype, kernel::Value guard, Parts if_true, Parts if_false);
  DType index_dtype() const { return index_dtype_; }

  /// For a node that needs nothing but its inputs' values.
  Parts compute(const Node& node, std::span<const Parts> inputs);

  /// A reduction's result so far, with one more term.
  Parts accumulate(const Node& reduction, Parts so_far, Parts term);

  std::uint16_t add_operand(Slot slot, DType dtype, Loop::MapId map, int part);

  /// Returns the number of the store.
  int store(Parts value, DType dtype, BufferId buffer, Loop::MapId map);

  /// The Program as it was written, with the loop's own axes.
  Launch over_loop(const Loop& loop);
  Launch finish(const Loop& loop, bool may_abandon);

 private:
  std::uint16_t add_input(const Node& stored, Loop::MapId map, int part);
  kernel::Value add_scalar(DType dtype, std::uint64_t bits);
  kernel::Value cast(const Node& node, kernel::Value value);
  kernel::Value map(const Node& node, std::span<const Parts> inputs);

  DType widest_float_ = float64;
  DType index_dtype_ = int64;
  kernel::Program program_;
  std::vector<Loop::MapId> maps_;  // For each operand. Strides wait for the loop's final form.
  std::vector<Slot> slots_;
  std::vector<ScalarSlot> scalars_;
};

}  // namespace plait::planner

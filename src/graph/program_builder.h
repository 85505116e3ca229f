#pragma once

#include <span>
#include <vector>

#include "graph/loop.h"
#include "graph/node.h"
#include "kernel/program.h"

namespace plait::graph {

/// A node's value in a Program. A real one has no use for `imag`.
struct Parts {
  kernel::Value real = 0;
  kernel::Value imag = 0;
};

/// Turns nodes into instructions. Here complex values become pairs of real ones, and arithmetic on
/// 16-bit floats becomes float32 arithmetic and a rounding, so that no backend deals with either.
class ProgramBuilder {
 public:
  void reset();

  Parts constant(const Node& node);
  Parts index(DType dtype, Loop::MapId map);
  Parts load(const Node& stored, Loop::MapId map);
  Parts gather(const Node& stored, Loop::MapId map, Parts index);

  /// For a node that needs nothing but its inputs' values.
  Parts compute(const Node& node, std::span<const Parts> inputs);

  void store(Parts value, DType dtype, kernel::Memory memory, Loop::MapId map);

  const kernel::Program& finish(const Loop& loop, bool may_abandon);

 private:
  struct Binding {
    Loop::MapId map;
    int parts;
  };

  std::uint16_t add_operand(kernel::Memory memory, DType dtype, Loop::MapId map, int part);
  kernel::Value cast(const Node& node, kernel::Value value);
  kernel::Value map(const Node& node, std::span<const Parts> inputs);

  kernel::Program program_;
  std::vector<Binding> bindings_;  // For each operand. Strides wait for the loop's final form.
};

}  // namespace plait::graph

// The straight-line parts of a loop's function.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/jit/lowering.h"
#include "backend/cpu/jit/registers.h"

namespace plait::cpu::jit {

/// A run is taken `unrolled()` elements at a time, and the rest in falling powers of two, so that
/// nothing needs a mask. `count` is one of those numbers.
class Blocks {
 public:
  Blocks(const Loop& loop, int vector_bytes, int registers);

  int lanes() const { return lanes_; }
  int unrolled() const { return unrolled_; }
  std::span<const Node> constants() const { return constants_; }
  Variables& variables() { return variables_; }

  /// What is the same everywhere.
  Block prologue();
  /// What stays the same in the innermost loop, and the folds' identities.
  Block begin(int count);
  Block body(int count);

  /// For folds along a run: merges their lanes until `count` are left.
  Block narrow(int count);
  /// Merges in the folds' earlier results,
  Block resume(int count);
  /// and stores the new ones.
  Block end(int count);

 private:
  /// Where a node is computed. What is `shared` is so once for all vectors of the body.
  enum class When : std::uint8_t { never, prologue, begin, shared, body };

  /// The variable of each node, for one vector of the body.
  using Slice = std::vector<Variable>;

  void find_times();
  void find_lasting();

  void compute(Block& block, When when, int first_slice, int slices, int lanes);
  Variable compute(Block& block, Id id, const Slice& slice, int lanes, Variable out, int position);
  Variable evaluate(Block& block, const LoweredFold& fold, Id id, std::array<Variable, 2> given,
                    int lanes, Variable out);
  int slices(int count) const { return std::max(count / lanes_, 1); }
  int accumulators(const LoweredFold& fold, int count) const;

  const Loop& loop_;
  LoweredLoop lowered_;
  std::span<const Node> nodes_;
  Variables variables_;
  int lanes_ = 0;
  int unrolled_ = 0;
  std::vector<Node> constants_;
  std::vector<When> times_;
  std::vector<bool> lasts_;    // Whether a node is read outside the block that computes it.
  std::vector<Slice> slices_;  // And a last one for merging.
  std::vector<std::vector<Variable>> accumulators_;  // For each fold.
};

}  // namespace plait::cpu::jit

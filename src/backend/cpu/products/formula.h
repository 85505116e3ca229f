#pragma once

#include <array>
#include <vector>

#include "backend/cpu/code_cache.h"
#include "backend/cpu/products/matrices.h"

namespace plait::cpu {

/// A prologue or an epilogue, which is computed for one block at a time, by the same steps as any
/// Program. Any number of threads may do so at once.
class Formula {
 public:
  Formula() = default;
  /// The program's first operand is a dense block. `operands` has an entry for each. It will be run
  /// for about `elements` in all.
  Formula(kernel::Program program, std::vector<Matrices> operands, std::int64_t elements,
          CodeCache& cache);

  void run(const Block& block, Dense own) const;
  void list_lines(const Block& block, Lines& lines) const;

  /// Of one element, in additions.
  int cost() const { return interpreted_->cost; }

 private:
  class Machine;

  Addressing addressing(const kernel::Program& program) const;
  const TileCode& code_for(const Block& block, Dense own) const;

  CodeCache::Code interpreted_;
  std::array<CodeCache::Code, 2> assembled_;  // For a dense block by rows, and for any other.
  std::vector<std::uint64_t> scalars_;
  std::vector<Matrices> operands_;
};

}  // namespace plait::cpu

#pragma once

#include <memory>
#include <vector>

#include "backend/cpu/products/matrices.h"
#include "backend/cpu/tile_code.h"
#include "kernel/kernel_cache.h"

namespace plait::cpu {

using FormulaCache = kernel::KernelCache<std::shared_ptr<const TileCode>>;

/// A prologue or an epilogue, which the interpreter's loops compute for one block at a time. Any
/// number of threads may do so at once.
class Formula {
 public:
  Formula() = default;
  /// The program's first operand is a dense block. `operands` has an entry for each.
  Formula(kernel::Program program, std::vector<Matrices> operands, FormulaCache& cache);

  void run(const Block& block, Dense own) const;
  void list_lines(const Block& block, Lines& lines) const;

  /// Of one element, in additions.
  int cost() const { return code_->cost; }

 private:
  class Machine;

  std::shared_ptr<const TileCode> code_;
  std::vector<std::uint64_t> scalars_;
  std::vector<Matrices> operands_;
};

}  // namespace plait::cpu

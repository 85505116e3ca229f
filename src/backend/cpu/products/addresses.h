// Tables of addresses, through which loops read an operand where it lies.
#pragma once

#include <cstddef>
#include <vector>

#include "backend/cpu/products/matrices.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/microkernel.h"

namespace plait::cpu {

/// Finds where the runs of an operand lie, so that a loop can read them there. Its bounds must not
/// vary along a run. One that is outside them has the address of zeros.
class Addresses {
 public:
  /// The rows and the columns of `groups` number runs of `length` elements.
  Addresses(const kernel::Contraction& product, int tensor, Groups groups, std::int64_t length);

  /// Row by row, of the elements that are `skipped` into each run.
  void fill(const std::byte** table, const Block& block, std::int64_t skipped = 0) const;

 private:
  const std::byte* memory_;
  int size_;
  Positions positions_;
  std::vector<Matrices::Bound> bounds_;
  std::vector<std::byte> zeros_;
};

/// An operand of a GEMM whose rows are in runs along the last axis of their columns.
class UnpackedOperand {
 public:
  UnpackedOperand(const kernel::Contraction& product, int tensor, Groups groups);

  /// The table is in `room`.
  Runs find(const Block& block, Scratch& room) const;

 private:
  std::int64_t length_;
  Addresses addresses_;
};

/// Whether a tensor is contiguous along an axis, and its bounds stay the same.
bool has_runs_along(const kernel::AxisGroup& group, int axis, int tensor);

}  // namespace plait::cpu

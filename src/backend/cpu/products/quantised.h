#pragma once

#include <optional>

#include "backend/cpu/products/operands.h"
#include "backend/cpu/simd/row_loops.h"

namespace plait::cpu {

/// A `b` whose prologue scales integers of 8 or 4 bits, in runs along k, which the row loops can do
/// in registers with the same roundings.
///
/// How the integers are taken from their bytes is not matched as code. That part of the prologue is
/// run on every byte, so any way to write it will do.
struct QuantisedWeights {
  /// If it finds them, it orders k as they need: the nibbles' axis, and then as the bytes lie.
  static std::optional<QuantisedWeights> find(kernel::Contraction& product, CodeCache& cache);

  Quantised::Fields fields;
  Quantised format;  // Of a whole row, without its scales and offsets.
  Matrices bytes;    // n by `length`, contiguous along that.
  std::int64_t length = 0;
  bool is_high_first = false;  // Along k, among the nibbles.
  // These two are n by `format.pitch`.
  Formula scales;
  std::optional<Formula> offsets;
};

}  // namespace plait::cpu

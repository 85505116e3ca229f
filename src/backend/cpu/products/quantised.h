#pragma once

#include <utility>

#include "backend/cpu/products/block_pattern.h"

namespace plait::cpu {

/// Gives blocks of quantised weights to any number of threads.
class QuantisedWeights {
 public:
  explicit QuantisedWeights(BlockPattern&& pattern)
      : pattern_(std::move(pattern)), loops_(find_block_loops(pattern_.format)) {}

  const BlockFormat& format() const { return pattern_.format; }
  const BlockLoops& loops() const { return loops_; }

  /// The columns must be whole blocks. The scales last until this thread's next call.
  BlockRows rows(const Block& block) const;

  /// As float32, with the roundings of their formula.
  void read(const Block& block, Dense to) const;
  void list_lines(const Block& block, Lines& lines) const;

 private:
  BlockPattern pattern_;
  BlockLoops loops_;
};

}  // namespace plait::cpu

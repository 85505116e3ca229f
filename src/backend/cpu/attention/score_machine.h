// Runs a ScoreCode.
#pragma once

#include <vector>

#include "backend/cpu/attention/score_code.h"

namespace plait::cpu::attention {

/// A thread may have one at a time.
class ScoreMachine {
 public:
  ScoreMachine(const Geometry& geometry, const ScoreCode& code, Origins origins);

  /// These compute what varies with one side alone, for the strips that follow.
  void begin_queries(const Block& block);
  void begin_keys(const Block& block);

  /// Turns the strip's dot products into scores and factors.
  void run(std::size_t variant, const Block& strip);

  /// Where a part of the current block begins in one of the tiles, or in a node's values.
  std::byte* tile(int index, const Block& part) const {
    return memory_ + index * code_.tile_bytes + row_of(part) * geometry_.row_bytes();
  }
  std::byte* values(const Node& node, const Block& part) const {
    return memory_ + node.home + row_of(part) * node.row_bytes;
  }

 private:
  std::int64_t row_of(const Block& part) const { return part.first_key - first_key_; }
  bool varies_down(const Node& node) const;
  bool varies_across(const Node& node) const;

  void run_steps(std::span<const int> steps, const Block& block);
  void fill(const Node& node, const Block& block, std::int64_t rows, std::int64_t columns) const;
  Link link_to(Link::Kind kind, int operand, const Block& block) const;
  void add_links(const Node& node, const Block& block);

  const Geometry& geometry_;
  const ScoreCode& code_;
  Origins origins_;
  std::byte* memory_;
  std::int64_t first_key_ = 0;
  std::vector<Link> links_;
};

}  // namespace plait::cpu::attention

// Orders the nodes of a ScoreCode that are needed, and gives each a home.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backend/cpu/attention/score_code.h"

namespace plait::cpu::attention {

/// Nodes that last for one strip share their homes, so that few are in use and they stay in L1.
class ScoreScheduler {
 public:
  /// It keeps strips and tiles out of each other's cache sets.
  static constexpr std::int64_t kPadding = 5 * kLine;

  ScoreScheduler(const Geometry& geometry, ScoreCode& code);

  /// Adds a variant, whose own nodes begin at `first` and end with the last of its results.
  void schedule(int first, std::array<int, 2> results);

 private:
  void count_uses(std::array<int, 2> results);
  std::int64_t allocate(std::int64_t bytes);
  void place_lasting(int index);
  std::int64_t take_strip();
  void release_arguments(const Node& node);

  ScoreCode& code_;
  std::vector<Node>& nodes_;
  Level row_side_;
  std::int64_t strip_bytes_;
  std::vector<int> uses_;
  std::vector<std::int64_t> spare_;
};

}  // namespace plait::cpu::attention

// Tells what masks hide in a block by interval arithmetic, without computing them for each pair.
#pragma once

#include <limits>
#include <vector>

#include "backend/cpu/attention/score_machine.h"

namespace plait::cpu::attention {

/// The least and the greatest of some values. They are NaN if nothing is known.
struct Interval {
  double low = std::numeric_limits<double>::quiet_NaN();
  double high = low;

  bool is(double value) const { return low == value && high == value; }
};

struct Visibility {
  bool is_hidden = false;
  std::size_t clear = 0;   // A bit for each mask that the ScoreCode can leave out.
  bool is_settled = true;  // Whether it is the same for every part of the block.
};

class MaskBounds {
 public:
  MaskBounds(const Geometry& geometry, const ScoreCode& code, std::span<const kernel::Mask> masks,
             const ScoreMachine& machine, Origins origins);

  /// The block is the machine's current one, or a part of it.
  Visibility look_at(const Block& block);

 private:
  Interval bound(kernel::Value value, const Block& block) const;
  Interval bound_load(int operand, const Block& block) const;

  const Geometry& geometry_;
  const ScoreCode& code_;
  std::span<const kernel::Mask> masks_;
  const ScoreMachine& machine_;
  Origins origins_;
  std::vector<kernel::Value> needed_;
  std::vector<Interval> bounds_;
};

}  // namespace plait::cpu::attention

#pragma once

#include <vector>

namespace plait::gpu {

/// How the threads of a warp hold a matrix unit's square of sums. An element's place is the sum of
/// what the set bits of its lane, and of its number in that lane, stand for.
struct Fragments {
  struct Place {
    int row;
    int column;
  };
  /// Each is a power of two along one side.
  std::vector<Place> lane_bits;
  std::vector<Place> element_bits;

  /// For each element that a lane holds of a left operand, which of its sums has the same place.
  /// Empty unless it has them all.
  std::vector<int> left_elements;
  /// Whether the device's own conversion to the operand's dtype rounds toward zero.
  bool truncates = false;
};

}  // namespace plait::gpu

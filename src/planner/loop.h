#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/layout.h"

namespace plait::planner {

/// The loop nest of a kernel that is being planned, and the affine maps from its points to
/// positions: in memory, or in the row-major order of a pending node.
class Loop {
 public:
  /// Equal maps have equal ids.
  using MapId = int;

  /// Starts over with the axes of `box`, and returns the map onto its positions.
  MapId reset(const Layout& box);

  const Shape& extents() const { return extents_; }
  const Shape& reduced() const { return reduced_; }
  bool has_reduced_axes() const;
  Layout layout_of(MapId id) const { return {extents_, maps_[id].strides, maps_[id].offset}; }

  /// `inner` picks elements of `layout` in row-major order; the result gives their positions. Axes
  /// are split where that makes the result affine.
  std::optional<MapId> compose(MapId inner, const Layout& layout);

  /// Takes on a reduction over `axes` of `input`, whose results `at` picks, and returns the map
  /// onto the input. Fails if the loop reduces something else, or would compute a result twice.
  std::optional<MapId> reduce(MapId at, const Shape& input, AxisSet axes);

  /// Whether a store through the map would write each of `size` elements exactly once.
  bool covers(MapId id, std::int64_t size) const;

  /// Whether the map gives every point of the loop a position of its own.
  bool is_one_to_one(MapId id) const { return !may_repeat(layout_of(id)); }

 private:
  struct Map {
    std::int64_t offset = 0;
    Strides strides;
    bool operator==(const Map&) const = default;
  };

  MapId intern(Map map);
  std::optional<Map> through_digits(const Map& inner, const Layout& layout) const;
  bool split_for(MapId inner, const Layout& layout);
  void add_axis(std::int64_t extent);

  Shape extents_;  // Each is above one.
  Shape reduced_;  // Nonzero for a reduced axis.
  std::vector<Map> maps_;
};

}  // namespace plait::planner

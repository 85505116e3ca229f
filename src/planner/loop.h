#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/layout.h"

namespace plait::planner {

/// The loop nest of a kernel that is being planned, and the affine maps from its points to
/// positions: in memory, or in the row-major order of a pending node. A map may hold only within a
/// box of the loop, as one onto a piece of a concat does.
class Loop {
 public:
  /// Equal maps have equal ids.
  using MapId = int;
  using BoxId = int;
  static constexpr BoxId kWholeLoop = -1;

  /// Starts over with the axes of `box`, and returns the map onto its positions.
  MapId reset(const Layout& box);

  const Shape& extents() const { return extents_; }
  const Shape& reduced() const { return reduced_; }
  bool has_reduced_axes() const;
  Layout layout_of(MapId id) const { return {extents_, maps_[id].strides, maps_[id].offset}; }

  BoxId box_of(MapId id) const { return maps_[id].box; }
  /// As `layout_of`, for the points of the map's box alone.
  Layout layout_in_box(MapId id) const { return layout_in_box(maps_[id]); }

  struct Cut {
    std::array<MapId, 2> halves;  // The same map, each in a new box.
    std::int64_t at;              // The coordinate at which the second begins.
  };
  /// Cuts a map's box after its first `count` points along an axis.
  Cut cut(MapId id, int axis, std::int64_t count);

  bool is_cut(int axis) const;

  /// The map that gives each point's coordinate along an axis.
  MapId coordinate(int axis);

  /// `inner` picks elements of `layout` in row-major order; the result gives their positions. Axes
  /// are split where that makes the result affine.
  std::optional<MapId> compose(MapId inner, const Layout& layout);

  /// The map that gives the sum of two others' positions, in the box of the first.
  MapId add(MapId first, MapId second);

  /// Returns the map onto their row-major order.
  MapId add_reduced_axes(const Shape& shape);

  /// Takes on a reduction over `axes` of `input`, whose results `at` picks, and returns the map
  /// onto the input. Fails if the loop reduces something else, or would compute a result twice.
  std::optional<MapId> reduce(MapId at, const Shape& input, AxisSet axes);

  /// Whether a store through the map would write each of `size` elements exactly once.
  bool covers(MapId id, std::int64_t size) const;

  /// Whether the map gives every point of the loop a position of its own.
  bool is_one_to_one(MapId id) const {
    return box_of(id) == kWholeLoop && !may_repeat(layout_of(id));
  }

 private:
  struct Map {
    std::int64_t offset = 0;
    Strides strides;
    BoxId box = kWholeLoop;
    bool operator==(const Map&) const = default;
  };

  struct Box {
    Shape first;
    Shape count;
  };

  MapId intern(Map map);
  Layout layout_in_box(const Map& map) const;
  std::optional<Map> through_digits(const Map& inner, const Layout& layout) const;
  bool split_for(MapId inner, const Layout& layout);
  void split(int axis, std::int64_t factor);
  void add_axis(std::int64_t extent);

  Shape extents_;  // Each is above one.
  Shape reduced_;  // Nonzero for a reduced axis.
  std::vector<Map> maps_;
  std::vector<Box> boxes_;
};

}  // namespace plait::planner

// Checks and arithmetic on shapes and axes. `name` is the operation that an error is blamed on.
#pragma once

#include <cstdint>
#include <string_view>

#include "plait/shape.h"

namespace plait {

/// The most elements that a tensor may have: its size in bytes then fits 63 bits for any dtype.
inline constexpr std::int64_t kMaxElements = (std::int64_t{1} << 59) - 1;

/// The element count of a shape known to be valid.
inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// Refuses negative extents, too many axes and too many elements.
void check_shape(std::string_view name, const Shape& shape);

Shape broadcast(std::string_view name, const Shape& a, const Shape& b);

/// Whether `from` can be broadcast to exactly `to`.
bool broadcasts_to(const Shape& from, const Shape& to);

/// The extents of axes `first` up to, but not including, `last`.
Shape sub_shape(const Shape& shape, int first, int last);
Shape joined(Shape a, const Shape& b);

/// `axis` counted from the front.
int resolve_axis(std::string_view name, std::int64_t axis, int rank);

/// A set of axes.
class AxisSet {
 public:
  bool contains(int axis) const { return ((bits_ >> axis) & 1U) != 0; }
  void insert(int axis) { bits_ |= std::uint64_t{1} << axis; }
  bool operator==(const AxisSet&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

/// Refuses an axis that is out of range or named twice.
AxisSet resolve_axes(std::string_view name, const Axes& axes, int rank);

}  // namespace plait

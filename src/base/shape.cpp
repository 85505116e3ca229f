#include "plait/shape.h"

#include <ostream>

#include "base/fail.h"
#include "base/shapes.h"

namespace plait {

void Shape::spill(const Shape& values, int capacity) {
  auto larger = std::make_unique<value_type[]>(capacity);  // NOLINT(*-avoid-c-arrays)
  std::ranges::copy(values, larger.get());
  spilled_ = std::move(larger);
  capacity_ = capacity;
}

void Shape::insert(int axis, value_type value) {
  push_back(value);
  std::rotate(begin() + axis, end() - 1, end());
}

void Shape::erase(int axis) {
  std::rotate(begin() + axis, begin() + axis + 1, end());
  --size_;
}

std::string to_string(const Shape& shape) {
  std::string out = "(";
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0) out += ", ";
    out += std::to_string(shape[axis]);
  }
  return out + (shape.size() == 1 ? ",)" : ")");
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

bool can_broadcast(const Shape& a, const Shape& b) {
  for (int i = a.size() - 1, j = b.size() - 1; i >= 0 && j >= 0; --i, --j) {
    if (a[i] != b[j] && a[i] != 1 && b[j] != 1) return false;
  }
  return true;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  check_shape("broadcast_shapes", a);
  check_shape("broadcast_shapes", b);
  return broadcast("broadcast_shapes", a, b);
}

void check_shape(std::string_view name, const Shape& shape) {
  if (shape.size() > max_rank) {
    fail<ShapeError>("{}: {} axes are more than the limit of {}", name, shape.size(), max_rank);
  }
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail<ShapeError>("{}: shape {} has a negative extent", name, shape);
    // Empty axes count as one, so that the strides of an empty tensor cannot overflow either.
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) ||
        count > kMaxElements) {
      fail<ShapeError>("{}: shape {} is past the limit of 2^59 - 1 elements", name, shape);
    }
  }
}

Shape broadcast(std::string_view name, const Shape& a, const Shape& b) {
  if (b.empty() || a == b) return a;
  if (a.empty()) return b;
  if (!can_broadcast(a, b)) fail<ShapeError>("{}: cannot broadcast {} with {}", name, a, b);
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  const int lead = result.size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    if (shorter[axis] != 1) result[lead + axis] = shorter[axis];
  }
  check_shape(name, result);
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const int lead = to.size() - from.size();
  if (lead < 0) return false;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[lead + axis]) return false;
  }
  return true;
}

Shape sub_shape(const Shape& shape, int first, int last) {
  return Shape(std::span(shape.begin() + first, shape.begin() + last));
}

Shape joined(Shape a, const Shape& b) {
  for (const std::int64_t extent : b) a.push_back(extent);
  return a;
}

int resolve_axis(std::string_view name, std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<AxisError>("{}: axis {} is out of range for rank {}", name, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet resolve_axes(std::string_view name, const Axes& axes, int rank) {
  AxisSet set;
  for (int axis = 0; axes.is_all() && axis < rank; ++axis) set.insert(axis);
  for (const std::int64_t given : axes.list()) {
    const int axis = resolve_axis(name, given, rank);
    if (set.contains(axis)) {
      fail<ShapeError>("{}: axes {} name axis {} twice", name, axes.list(), axis);
    }
    set.insert(axis);
  }
  return set;
}

}  // namespace plait

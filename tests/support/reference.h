// A plain scalar evaluator, which shares no code with the library.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace plait::test {

using Point = std::vector<std::int64_t>;

/// Doubles in row-major order. Every operation is `tabulate` with a formula for one element.
struct Array {
  Point shape;
  std::vector<double> values;

  int rank() const { return static_cast<int>(shape.size()); }

  /// The point may have more axes, and any coordinate where the extent is one, as in broadcasting.
  std::size_t position(const Point& point) const {
    std::size_t at = 0;
    const std::size_t lead = point.size() - shape.size();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      at = at * shape[axis] + (shape[axis] == 1 ? 0 : point[lead + axis]);
    }
    return at;
  }
  double operator()(const Point& point) const { return values.at(position(point)); }
};

inline std::int64_t count_of(const Point& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

inline void for_each_point(const Point& shape, const std::function<void(const Point&)>& visit) {
  Point point(shape.size(), 0);
  for (std::int64_t left = count_of(shape); left > 0; --left) {
    visit(point);
    for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      if (++point[axis] < shape[axis]) break;
      point[axis] = 0;
    }
  }
}

inline Array tabulate(const Point& shape, const std::function<double(const Point&)>& formula) {
  Array result{shape, {}};
  for_each_point(shape, [&](const Point& point) { result.values.push_back(formula(point)); });
  return result;
}

}  // namespace plait::test

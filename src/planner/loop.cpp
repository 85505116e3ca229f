#include "planner/loop.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace plait::planner {
namespace {

std::int64_t dot(const Shape& coordinates, const Strides& strides) {
  return std::inner_product(coordinates.begin(), coordinates.end(), strides.begin(),
                            std::int64_t{0});
}

}  // namespace

Loop::MapId Loop::reset(const Layout& box) {
  extents_ = {};
  Map map{box.offset};
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (box.shape[axis] == 1) continue;
    extents_.push_back(box.shape[axis]);
    map.strides.push_back(box.strides[axis]);
  }
  reduced_ = Shape::filled(extents_.size(), 0);
  maps_.clear();
  boxes_.clear();
  return intern(std::move(map));
}

Loop::MapId Loop::intern(Map map) {
  const auto found = std::ranges::find(maps_, map);
  if (found != maps_.end()) return static_cast<MapId>(found - maps_.begin());
  maps_.push_back(std::move(map));
  return static_cast<MapId>(maps_.size() - 1);
}

Layout Loop::layout_in_box(const Map& map) const {
  if (map.box == kWholeLoop) return {extents_, map.strides, map.offset};
  const Box& box = boxes_[map.box];
  return {box.count, map.strides, map.offset + dot(box.first, map.strides)};
}

Loop::Cut Loop::cut(MapId id, int axis, std::int64_t count) {
  Map map = maps_[id];
  const Box whole =
      map.box == kWholeLoop ? Box{Shape::filled(extents_.size(), 0), extents_} : boxes_[map.box];
  Cut result{.at = whole.first[axis] + count};
  for (const int half : {0, 1}) {
    map.box = static_cast<BoxId>(boxes_.size());
    Box& box = boxes_.emplace_back(whole);
    box.first[axis] += half * count;
    box.count[axis] = half == 0 ? count : whole.count[axis] - count;
    result.halves[half] = intern(map);
  }
  return result;
}

bool Loop::is_cut(int axis) const {
  return std::ranges::any_of(boxes_,
                             [&](const Box& box) { return box.count[axis] < extents_[axis]; });
}

Loop::MapId Loop::coordinate(int axis) {
  Map map{0, Strides::filled(extents_.size(), 0)};
  map.strides[axis] = 1;
  return intern(std::move(map));
}

std::optional<Loop::MapId> Loop::compose(MapId inner, const Layout& layout) {
  if (layout.offset == 0 && is_row_major(layout)) return inner;
  const Layout runs = collapsed(layout);
  if (runs.rank() <= 1) {
    const std::int64_t stride = runs.rank() == 0 ? 0 : runs.strides[0];
    Map map = maps_[inner];
    map.offset = runs.offset + map.offset * stride;
    for (std::int64_t& step : map.strides) step *= stride;
    return intern(std::move(map));
  }
  while (true) {
    if (auto map = through_digits(maps_[inner], runs)) return intern(std::move(*map));
    if (!split_for(inner, runs)) return std::nullopt;
  }
}

std::optional<Loop::Map> Loop::through_digits(const Map& inner, const Layout& layout) const {
  std::optional<Layout> points = composed(layout_in_box(inner), layout);
  if (!points) return std::nullopt;
  if (inner.box != kWholeLoop) points->offset -= dot(boxes_[inner.box].first, points->strides);
  return Map{points->offset, std::move(points->strides), inner.box};
}

/// Splits a loop axis that runs over the end of an axis of `layout`, if there is one that can be.
bool Loop::split_for(MapId inner, const Layout& layout) {
  for (int axis = 0; axis < extents_.size(); ++axis) {
    if (is_cut(axis)) continue;
    const std::int64_t step = std::abs(maps_[inner].strides[axis]);
    std::int64_t period = 1;
    for (int digit = layout.rank() - 1; digit > 0 && step != 0; --digit) {
      period *= layout.shape[digit];
      const std::int64_t factor = period / step;
      if (period % step != 0 || factor == 1 || factor >= extents_[axis] ||
          extents_[axis] % factor != 0) {
        continue;
      }
      split(axis, factor);
      return true;
    }
  }
  return false;
}

void Loop::split(int axis, std::int64_t factor) {
  extents_[axis] /= factor;
  extents_.insert(axis + 1, factor);
  reduced_.insert(axis + 1, reduced_[axis]);
  for (Map& map : maps_) {
    map.strides.insert(axis + 1, map.strides[axis]);
    map.strides[axis] *= factor;
  }
  for (Box& box : boxes_) {
    box.first.insert(axis + 1, 0);
    box.count.insert(axis + 1, factor);
    box.count[axis] /= factor;
  }
}

Loop::MapId Loop::add(MapId first, MapId second) {
  Map sum = maps_[first];
  sum.offset += maps_[second].offset;
  for (int axis = 0; axis < extents_.size(); ++axis)
    sum.strides[axis] += maps_[second].strides[axis];
  return intern(std::move(sum));
}

Loop::MapId Loop::add_reduced_axes(const Shape& shape) {
  Map map{0, Strides::filled(extents_.size(), 0)};
  const Layout added = row_major(shape);
  for (int axis = 0; axis < added.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    add_axis(shape[axis]);
    map.strides.push_back(added.strides[axis]);
  }
  return intern(std::move(map));
}

void Loop::add_axis(std::int64_t extent) {
  extents_.push_back(extent);
  reduced_.push_back(1);
  for (Map& map : maps_) map.strides.push_back(0);
  for (Box& box : boxes_) {
    box.first.push_back(0);
    box.count.push_back(extent);
  }
}

bool Loop::has_reduced_axes() const {
  return std::ranges::any_of(reduced_, [](std::int64_t flag) { return flag != 0; });
}

std::optional<Loop::MapId> Loop::reduce(MapId at, const Shape& input, AxisSet axes) {
  const Layout whole = row_major(input);
  Layout kept;
  Layout along;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    (axes.contains(axis) ? along : kept).append(whole.shape[axis], whole.strides[axis]);
  }

  // The axes along which a result stays the same must be just those that it is reduced over.
  const Layout picks = layout_of(at);
  const std::int64_t results = element_count(without_broadcast(picks).shape);
  const std::int64_t repeats = element_count(extents_) / results;
  if (results != element_count(kept.shape) || may_repeat(without_broadcast(picks))) {
    return std::nullopt;
  }
  const bool is_first = !has_reduced_axes();
  if (is_first && repeats == 1) {
    add_reduced_axes(along.shape);
  } else if (repeats != element_count(along.shape)) {
    return std::nullopt;
  }

  Map position{0, Strides::filled(extents_.size(), 0)};
  std::int64_t stride = 1;
  for (int axis = extents_.size() - 1; axis >= 0; --axis) {
    const std::int64_t repeated = maps_[at].strides[axis] == 0 ? 1 : 0;
    if (!is_first && reduced_[axis] != repeated) return std::nullopt;
    reduced_[axis] = repeated;
    if (repeated != 0) position.strides[axis] = std::exchange(stride, stride * extents_[axis]);
  }

  const auto within = compose(intern(std::move(position)), along);
  const auto start = compose(at, kept);
  return within && start ? std::optional(add(*start, *within)) : std::nullopt;
}

bool Loop::covers(MapId id, std::int64_t size) const {
  if (box_of(id) != kWholeLoop) return false;
  const Layout layout = layout_of(id);
  const Layout distinct = without_broadcast(layout);
  if (element_count(distinct.shape) != size || may_repeat(distinct)) return false;
  if (size == element_count(extents_)) return true;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if ((layout.strides[axis] == 0) != (reduced_[axis] != 0)) return false;
  }
  return true;
}

}  // namespace plait::planner

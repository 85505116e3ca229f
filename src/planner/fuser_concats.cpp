// Reading through a concat. Each kernel sees one of its pieces, so no load needs a guard.
#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"
#include "planner/costs.h"
#include "planner/fuser.h"

namespace plait::planner {

std::optional<int> Fuser::enter_concat(Node& node, Loop::MapId map) {
  if (Node* first = to_store_before_reading(node)) {
    prerequisites_.push_back(first);
    return record(node, map, {}, false);
  }
  Layout along{node.shape(), Strides::filled(node.rank, 0)};
  along.strides[node.axis] = 1;
  const auto coordinate = compose(map, along);
  if (!coordinate) return std::nullopt;

  const std::int64_t boundary = node.input(0).shape()[node.axis];
  const auto [low, high] = span_of(loop_.layout_of(*coordinate));
  if (low < boundary && high >= boundary) {
    // With prerequisites this walk is lost, and only looks for more of them.
    if (!prerequisites_.empty()) return record(node, map, {}, false);
    if (!try_split(node, loop_.layout_of(*coordinate), boundary))
      prerequisites_.push_back(&to_store_instead_of_splitting(node));
    abandoned_ = true;
    return std::nullopt;
  }
  const int side = low < boundary ? 0 : 1;
  Layout piece{node.shape(), row_major(node.input(side).shape()).strides};
  piece.offset = -side * boundary * piece.strides[node.axis];
  const auto input_map = compose(map, piece);
  return input_map ? push({&node, map, *input_map, side, side + 1}) : std::nullopt;
}

/// Cuts the box where `coordinate`, the position along the concat's axis, crosses `boundary`.
bool Fuser::try_split(const Node& concat, const Layout& coordinate, std::int64_t boundary) {
  const auto varies = [](std::int64_t stride) { return stride != 0; };
  const bool is_broadcast = 2 * concat.size <= element_count(loop_.extents());
  if (!may_split_ || is_broadcast || loop_.has_reduced_axes() ||
      std::ranges::count_if(coordinate.strides, varies) != 1) {
    return false;
  }
  const auto axis = static_cast<int>(std::ranges::find_if(coordinate.strides, varies) -
                                     coordinate.strides.begin());
  const std::int64_t step = coordinate.strides[axis];
  const std::int64_t count = step > 0 ? ceil_div(boundary - coordinate.offset, step)
                                      : (coordinate.offset - boundary) / -step + 1;
  halves_.assign(2, loop_.layout_of(root_map_));
  halves_[0].shape[axis] = count;
  halves_[1].shape[axis] -= count;
  halves_[1].offset += count * halves_[1].strides[axis];
  return true;
}

/// A reduction takes one launch. So what it reads is stored first: the most of it that is no larger
/// than the concat, unless a part is needed elsewhere and will be stored in any case.
Node& Fuser::to_store_instead_of_splitting(Node& concat) const {
  Node* largest = &concat;
  Node* needed = nullptr;
  for (const Frame& frame : stack_ | std::views::reverse) {
    Node& node = *frame.node;
    if (node.kind == Kind::reduce) return needed != nullptr ? *needed : *largest;
    if (node.kind == Kind::view || node.bytes() > concat.bytes()) continue;
    largest = &node;
    if (node.is_held || node.uses > 1) needed = &node;
  }
  return concat;
}

}  // namespace plait::planner

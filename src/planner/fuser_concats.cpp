// Reading through a concat. Where a loop crosses from one piece to the other it is split, so that
// each kernel sees one of them, or else both are read under guards.
#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"
#include "planner/costs.h"
#include "planner/fuser.h"

namespace plait::planner {
namespace {

/// Stores that begin at a multiple of this many elements make a large stencil a fifth faster.
constexpr std::int64_t kWarp = 32;

/// Where a loop crosses a concat's boundary: after `count` points along one of its axes.
struct Crossing {
  int axis;
  std::int64_t count;
  bool is_backwards;  // Whether the second piece comes first.
};

/// `coordinate` is the position along the concat's axis. Nothing if several axes move it.
std::optional<Crossing> find_crossing(const Layout& coordinate, std::int64_t boundary) {
  std::optional<Crossing> crossing;
  for (int axis = 0; axis < coordinate.rank(); ++axis) {
    const std::int64_t step = coordinate.strides[axis];
    if (step == 0 || coordinate.shape[axis] == 1) continue;
    if (crossing) return std::nullopt;
    crossing = {axis,
                step > 0 ? ceil_div(boundary - coordinate.offset, step)
                         : (coordinate.offset - boundary) / -step + 1,
                step < 0};
  }
  return crossing;
}

}  // namespace

std::optional<int> Fuser::enter_concat(Node& node, Loop::MapId map) {
  if (Node* first = to_store_before_reading(node)) {
    store_first(*first, Cut::joined);
    return record(node, map, {}, false);
  }
  Layout along{node.shape(), Strides::filled(node.rank, 0)};
  along.strides[node.axis] = 1;
  const auto coordinate = compose(map, along);
  if (!coordinate) return std::nullopt;

  const std::int64_t boundary = node.input(0).shape()[node.axis];
  const Layout positions = loop_.layout_in_box(*coordinate);
  if (const auto [low, high] = span_of(positions); high < boundary || low >= boundary) {
    const int side = low < boundary ? 0 : 1;
    const auto input_map = map_onto_piece(node, map, side);
    return input_map ? push({&node, map, *input_map, side, side + 1}) : std::nullopt;
  }
  if (is_unpacking(node) && loop_.box_of(map) == Loop::kWholeLoop) return enter_halves(node, map);
  // With prerequisites this walk is lost, and only looks for more of them.
  if (!prerequisites_.empty()) return record(node, map, {}, false);

  const std::optional<Crossing> crossing = find_crossing(positions, boundary);
  const bool is_broadcast = 2 * node.size <= element_count(loop_.extents());
  const bool may_read_through = crossing && !is_broadcast;
  if (may_read_through && try_split(crossing->axis, crossing->count)) {
    abandoned_ = true;
    return std::nullopt;
  }
  if (!may_read_through || !flow_.limits().guards_loads) {
    store_first(to_store_instead_of_splitting(node), Cut::joined);
  } else {
    std::array maps = guard(map, crossing->axis, crossing->count);
    if (crossing->is_backwards) std::swap(maps[0], maps[1]);
    const auto first = map_onto_piece(node, maps[0], 0);
    const auto second = first ? map_onto_piece(node, maps[1], 1) : std::nullopt;
    if (first && second) {
      return push({.node = &node,
                   .map = map,
                   .input_map = *first,
                   .next_input = 0,
                   .end_input = 2,
                   .second_map = *second,
                   .picks_first = guards_[loop_.box_of(*first)]});
    }
  }
  abandoned_ = true;
  return std::nullopt;
}

/// Both halves have one map, so what they share is loaded and computed once.
std::optional<int> Fuser::enter_halves(Node& concat, Loop::MapId map) {
  Layout within = row_major(concat.input(0).shape());
  within.shape.insert(concat.axis, 2);
  within.strides.insert(concat.axis, 0);
  Layout which{within.shape, Strides::filled(within.rank(), 0)};
  which.strides[concat.axis] = 1;
  const auto half = loop_.compose(map, which);
  const auto input_map = loop_.compose(map, within);
  if (!half || !input_map) return require(concat, map, Cut::joined);
  ++tally_.operands;
  const kernel::Value number = builder_.index(builder_.index_dtype(), *half).real;
  return push({.node = &concat,
               .map = map,
               .input_map = *input_map,
               .next_input = 0,
               .end_input = 2,
               .second_map = *input_map,
               .picks_first = builder_.guards(number, 1, std::nullopt)[0]});
}

std::optional<Loop::MapId> Fuser::map_onto_piece(const Node& concat, Loop::MapId map, int side) {
  Layout piece{concat.shape(), row_major(concat.input(side).shape()).strides};
  piece.offset = -side * concat.input(0).shape()[concat.axis] * piece.strides[concat.axis];
  return compose(map, piece);
}

bool Fuser::try_split(int axis, std::int64_t count) {
  if (splitting_ == Splitting::nowhere || loop_.has_reduced_axes() || loop_.is_cut(axis))
    return false;
  const Layout box = loop_.layout_of(root_map_);
  if (splitting_ == Splitting::aligned && box.strides[axis] == 1) {
    if (box.shape[axis] <= 2 * kWarp) return false;
    const std::int64_t past = (box.offset + count) % kWarp;
    if (past > 0 && count < kWarp) {
      count += kWarp - past;
    } else if (box.shape[axis] - count < kWarp) {
      count -= past;
    }
  }
  halves_.assign(2, box);
  halves_[0].shape[axis] = count;
  halves_[1].shape[axis] -= count;
  halves_[1].offset += count * box.strides[axis];
  return true;
}

std::array<Loop::MapId, 2> Fuser::guard(Loop::MapId map, int axis, std::int64_t count) {
  const Loop::MapId along = loop_.coordinate(axis);
  auto known = std::ranges::find(coordinates_, along, &decltype(coordinates_)::value_type::first);
  if (known == coordinates_.end()) {
    ++tally_.operands;
    known = coordinates_.emplace(known, along, builder_.index(builder_.index_dtype(), along).real);
  }
  const Loop::BoxId outer = loop_.box_of(map);
  const auto within = outer == Loop::kWholeLoop ? std::nullopt : std::optional(guards_[outer]);
  const auto [halves, at] = loop_.cut(map, axis, count);
  for (const kernel::Value each : builder_.guards(known->second, at, within))
    guards_.push_back(each);
  return halves;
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

#include "planner/attention_axes.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace plait::planner {
namespace {

using kernel::Attention;

constexpr int kNoAxis = -1;

std::int64_t stride_of(const kernel::Operand& operand, int axis) {
  return axis == kNoAxis ? 0 : operand.strides[axis];
}

std::int64_t extent_of(const Attention& attention, int axis) {
  return axis == kNoAxis ? 1 : attention.formula.extents[axis];
}

/// Only the values and the result change along it.
int width_axis(const Attention& attention, const Shape& reduced) {
  const auto& operands = attention.formula.operands;
  const auto step = [&](int axis) {
    return std::abs(attention.operand(attention.values).strides[axis]);
  };
  int best = kNoAxis;
  for (int axis = 0; axis < reduced.size(); ++axis) {
    const auto changing =
        std::ranges::count_if(operands, [&](const auto& each) { return each.strides[axis] != 0; });
    if (reduced[axis] == 0 && step(axis) != 0 && changing == (attention.second ? 4 : 2) &&
        (best == kNoAxis || step(axis) < step(best)))
      best = axis;
  }
  return best;
}

/// Whether the dot's `query` may run along the first axis, and its `key` along the second.
bool fits(const Attention& attention, const Attention::Dot& dot, int first, int second) {
  return stride_of(attention.operand(dot.query), second) == 0 &&
         stride_of(attention.operand(dot.key), first) == 0;
}

/// The two that give the most pairs.
std::pair<int, int> query_and_key_axes(const Attention& attention, const Shape& reduced,
                                       int width) {
  std::pair best{kNoAxis, kNoAxis};
  const auto pairs = [&](std::pair<int, int> axes) {
    return extent_of(attention, axes.first) * extent_of(attention, axes.second);
  };
  for (int queries = kNoAxis; queries < reduced.size(); ++queries) {
    if (queries != kNoAxis && (reduced[queries] != 0 || queries == width)) continue;
    if (stride_of(attention.operand(attention.values), queries) != 0) continue;
    for (int keys = kNoAxis; keys < reduced.size(); ++keys) {
      const auto can_fit = [&](const Attention::Dot& dot) {
        return fits(attention, dot, queries, keys) || fits(attention, dot, keys, queries);
      };
      if ((keys == kNoAxis || reduced[keys] != 0) && pairs({queries, keys}) >= pairs(best) &&
          std::ranges::all_of(attention.dots, can_fit))
        best = {queries, keys};
    }
  }
  return best;
}

}  // namespace

void arrange_axes(Attention& attention, const Shape& reduced) {
  const int width = width_axis(attention, reduced);
  const auto [queries, keys] = query_and_key_axes(attention, reduced, width);
  attention.width = extent_of(attention, width);
  const auto set_steps = [&](auto& sum) {
    for (Attention::Vectors* each : {&sum.values, &sum.result})
      each->step = stride_of(attention.operand(*each), width);
  };
  set_steps(attention);
  if (attention.second) set_steps(*attention.second);
  for (Attention::Dot& dot : attention.dots) {
    if (!fits(attention, dot, queries, keys)) std::swap(dot.query, dot.key);
  }

  kernel::Program& formula = attention.formula;
  Shape order;
  for (const int last : {queries, keys}) {
    const bool are_keys = !order.empty();
    for (int axis = 0; axis < reduced.size(); ++axis) {
      if ((reduced[axis] != 0) == are_keys && axis != last && axis != width) order.push_back(axis);
    }
    order.push_back(last);
    if (!are_keys) formula.outer_rank = order.size();
  }
  for (kernel::Operand& operand : formula.operands) {
    Strides strides;
    for (const int axis : order) strides.push_back(stride_of(operand, axis));
    operand.strides = std::move(strides);
  }
  Shape extents;
  for (const int axis : order) extents.push_back(extent_of(attention, axis));
  formula.extents = std::move(extents);
}

}  // namespace plait::planner

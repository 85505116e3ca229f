#include "planner/layouts.h"

#include <algorithm>

#include "planner/costs.h"
#include "planner/product_fusion.h"

namespace plait::planner {
namespace {

Layout channels_last(const Shape& shape) {
  Layout layout = row_major(shape);
  for (int axis = 2; axis < layout.rank(); ++axis) layout.strides[axis] *= shape[1];
  layout.strides[1] = 1;
  return layout;
}

/// Whether it is wanted row-major: by a user who has asked for it, or by a kernel that takes no
/// strides.
bool is_seen(const Dataflow& flow, const Node& node) {
  const auto takes_no_strides = [](const Node* reader) {
    return reader->kind == Kind::call && as_product(*reader) == nullptr;
  };
  return (node.is_held_by_user && node.id < flow.request().roots) ||
         node.has_outside_views_or_calls ||
         std::ranges::any_of(flow.readers_of(node), takes_no_strides);
}

bool may_lie_at(const Dataflow& flow, const Node& node, const Layout& layout) {
  if (is_seen(flow, node)) return false;
  for (const Node* view = node.first_dependent; view != nullptr; view = view->next_dependent) {
    if (view->kind != Kind::view) continue;
    if (!composed(view->layout, layout) || (is_row_major(view->layout) && is_seen(flow, *view)))
      return false;
  }
  return true;
}

/// The bytes read whose neighbours lie along the output's channels, less those of the other reads.
std::int64_t votes_for_channels(Fuser& fuser, const Fuser::Output& output) {
  const Loop& loop = fuser.loop();
  const Strides own = loop.layout_of(output.map).strides;
  const std::int64_t channel_stride = row_major(output.node->shape()).strides[1];
  std::int64_t votes = 0;
  const auto vote = [&](const Node& node, Loop::MapId map) {
    const Layout read = loop.layout_of(map);
    const auto* fastest = std::ranges::find(read.strides, 1);
    if (fastest == read.strides.end() || 4 * distinct_elements(node) < output.node->size) return;
    const bool is_channel = own[static_cast<int>(fastest - read.strides.begin())] == channel_stride;
    votes += (is_channel ? 1 : -1) * distinct_elements(node) * itemsize(node.dtype);
  };
  for (const Fuser::Load& load : fuser.loads()) vote(*load.node, load.map);
  // A product counts twice, since it was recorded in the order that the next one will want too.
  for (int i = 0; i < 2 && fuser.product() != nullptr; ++i)
    vote(*fuser.product(), fuser.product_map());
  return votes;
}

}  // namespace

ChosenLayout choose_layout(const Dataflow& flow, Fuser& fuser, const Fuser::Output& output) {
  const Node& node = *output.node;
  const Shape& shape = node.shape();
  if (node.rank >= 3 && node.kind != Kind::view && shape[1] > 1 &&
      node.size > shape[0] * shape[1] && votes_for_channels(fuser, output) > 0) {
    Layout layout = channels_last(shape);
    if (may_lie_at(flow, node, layout)) {
      if (const auto address = fuser.loop().compose(output.map, layout))
        return {std::move(layout), *address};
    }
  }
  return {row_major(shape), output.map};
}

}  // namespace plait::planner

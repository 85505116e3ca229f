#include "tensor/mapping.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "base/fail.h"
#include "graph/sharing.h"
#include "tensor/mapped_rules.h"
#include "tensor/region.h"

namespace plait::mapping {
namespace {

thread_local Levels open;
thread_local const MappedCall* running = nullptr;

Level top_level(const graph::Node& node) { return {node.value[0], node.examples->shape()[0]}; }

bool is_above(const graph::Node& node, Level level) {
  return node.is_mapped() && top_level(node) > level;
}

/// A checkpoint that runs again must give its saved values the levels that they had.
std::uint64_t new_id() {
  static std::atomic<std::uint64_t> last = 0;
  return tape::Region::repeatable([] { return ++last; });
}

}  // namespace

Levels levels_of(const graph::Node& node) {
  Levels levels;
  for (const graph::Node* each = &node; each->is_mapped(); each = each->examples.get())
    levels.insert(levels.begin(), top_level(*each));
  return levels;
}

Levels united(const Levels& a, const Levels& b) {
  Levels all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

Levels without(const Levels& levels, const Levels& others) {
  Levels rest;
  std::ranges::set_difference(levels, others, std::back_inserter(rest));
  return rest;
}

const Levels& open_levels() { return open; }

LevelScope::LevelScope(Levels levels) : outer_(std::exchange(open, std::move(levels))) {}
LevelScope::~LevelScope() { open = std::move(outer_); }

MappedCall::MappedCall(std::int64_t size)
    : level_{new_id(), size}, scope_(united(open, {level_})), outer_(running) {
  graph::Graph::for_each([&](graph::Graph& graph) {
    const graph::Lock lock(graph);
    last_serials_.emplace_back(&graph, graph.last_serial());
  });
  running = this;
}

MappedCall::~MappedCall() { running = outer_; }

bool MappedCall::is_older(const graph::Node& node) const {
  return std::ranges::any_of(last_serials_, [&](const auto& last) {
    return last.first == node.graph && node.serial <= last.second;
  });
}

void MappedCall::check_local(const Ref& target, const Levels& levels) {
  const Levels gained = without(levels, levels_of(*target));
  if (gained.empty()) return;
  // One of several handles on an old value may well be a copy that the function has made. If it is
  // not, it escapes, and its next use is refused.
  const bool is_only_handle = target->handles - target->saves == 1;
  bool is_outside = graph::is_shared(target);
  for (const MappedCall* call = running; call != nullptr && is_only_handle; call = call->outer_)
    is_outside |= std::ranges::binary_search(gained, call->level_) && call->is_older(*target);
  if (!is_outside) return;
  fail<ValueError>(
      "vmap: a value for each example cannot be written to a tensor from outside the function; "
      "return it, or write to a copy");
}

std::optional<Level> innermost(std::span<const Ref> nodes) {
  std::optional<Level> level;
  for (const Ref& node : nodes) {
    if (node.get() != nullptr && node->is_mapped() && level < top_level(*node))
      level = top_level(*node);
  }
  if (level && !std::ranges::binary_search(open, *level)) {
    fail<ValueError>(
        "vmap: a mapped tensor is used outside its function, or on another thread; return it from "
        "the function instead");
  }
  return level;
}

void check_open(const Ref& node) {
  if (innermost_of(node)) check_open(node->examples);
}

bool is_at(const graph::Node& node, Level level) {
  return node.is_mapped() && top_level(node) == level;
}

Shape with_examples(Shape shape, Level level) {
  shape.insert(0, level.size);
  check_shape("vmap", shape);
  return shape;
}

Ref mapped(Ref examples, Level level) {
  if (is_above(*examples, level)) {
    const Level top = top_level(*examples);
    return mapped(mapped(with_first_axes_swapped(unmapped(std::move(examples), top)), level), top);
  }
  const Shape& shape = examples->shape();
  const graph::Lock lock(examples);
  Ref node = examples->graph->make(graph::Kind::mapped, examples->dtype,
                                   sub_shape(shape, 1, shape.size()));
  node->value[0] = level.id;
  node->fingerprint = examples->fingerprint;
  node->examples = std::move(examples);
  return node;
}

Ref unmapped(Ref node, Level level) {
  if (is_above(*node, level)) {
    const Level top = top_level(*node);
    return mapped(with_first_axes_swapped(unmapped(unmapped(std::move(node), top), level)), top);
  }
  // A parameter may outlive the call, and its examples would look held until then.
  if (is_at(*node, level)) return Ref(std::exchange(node, {})->examples);
  const Shape shape = with_examples(node->shape(), level);
  return mapping::view(std::move(node),
                       [&](const Layout& layout) { return broadcast_layout(layout, shape); });
}

Ref spread(Ref node, const Levels& levels) {
  for (const Level level : without(levels, levels_of(*node)))
    node = mapped(unmapped(std::move(node), level), level);
  return node;
}

Tensor all_examples(const Tensor& x) {
  const Ref* node = &node_of(x);
  while ((*node)->is_mapped()) node = &(*node)->examples;
  return wrap(*node);
}

Tensors over_examples(Tensors inputs, FunctionRef<Tensors(Tensors)> function) {
  std::optional<Level> level;
  for (const Tensor& x : inputs) {
    if (x.has_value()) level = std::max(level, innermost_of(node_of(x)));
  }
  if (!level) return function(std::move(inputs));
  for (Tensor& x : inputs) {
    if (x.has_value()) x = wrap(unmapped(take_node(x), *level));
  }
  Tensors outputs = over_examples(std::move(inputs), function);
  for (Tensor& x : outputs) {
    if (x.has_value()) x = wrap(mapped(take_node(x), *level));
  }
  return outputs;
}

}  // namespace plait::mapping

#include "graph/write.h"

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/interrupt.h"
#include "graph/backlog.h"
#include "graph/costs.h"
#include "graph/index_check.h"
#include "graph/record.h"
#include "graph/scheduler.h"
#include "plait/error.h"

namespace plait::graph {
namespace {

/// A held value becomes a view of the place it is written to, which spares storing it twice, unless
/// it would then keep alive a buffer this many times its size.
constexpr std::int64_t kMaxPinnedRatio = 16;

Ref view_of(Ref source, const Window& window) {
  return view(std::move(source), [&](const Layout& layout) { return windowed(layout, window); });
}

/// A pending copy, even with fusion off.
Ref pending_copy(Node& source) {
  Ref node = source.graph->make(Kind::copy, source.dtype, source.shape());
  node->checks = source.checks;
  Graph::add_input(*node, source);
  return node;
}

/// A node for `value` that can be evaluated into a window of `target`, and that storing the target
/// leaves pending.
Ref placeable(Ref value, const Node& target) {
  const bool may_move = value->handles == 1 || value->size >= target.size / kMaxPinnedRatio;
  const bool is_free = value->uses == 0 && value.get() != &target;
  if (value->arity > 0 && value->kind != Kind::view && is_free && may_move) return value;
  Ref node = pending_copy(*value);
  value = Ref();
  return node;
}

/// Copies a stored node's distinct elements to a buffer of its own.
void copy_out(Node& node) {
  Graph& graph = *node.graph;
  const Ref distinct = pending_copy(*distinct_view(graph.hold(node)));
  evaluate(*distinct);
  graph.store(node, *distinct->storage, broadcast_layout(distinct->layout, node.shape()));
}

/// Clears the way for overwriting `region` of a stored target: runs the readers of what is there,
/// other than `value`, and copies out held views of it. False if a copy of the target is cheaper.
bool clear_the_way(Node& target, const Layout& region, const Node* value,
                   Leases leases = Leases::leave) {
  if (target.handles > 1 || target.storage->buffer.is_borrowed() || may_repeat(target.layout)) {
    return false;
  }
  std::vector<Node*> in_the_way;
  std::vector<Node*> unheld{&target};
  std::int64_t to_copy = 0;
  for (Node& node : target.storage->nodes) {
    if (&node == &target || !may_overlap(node.layout, region)) continue;
    if (node.leased && leases == Leases::stay) continue;
    if (node.leased) return false;
    (node.is_held() ? in_the_way : unheld).push_back(&node);
    if (node.is_held()) to_copy += distinct_elements(node);
  }
  const std::vector<Node*> readers = held_readers(unheld, value);
  const auto is_wasteful = [&](const Node* node) {
    return node->size > target.size && is_expanding(*node);
  };
  if (to_copy >= target.size || std::ranges::any_of(readers, is_wasteful)) return false;

  try {
    evaluate(readers);
  } catch (const OutOfMemoryError&) {
    return false;  // That is for whoever reads them to hear.
  }
  for (Node* node : in_the_way) copy_out(*node);
  return true;
}

void replace_with_copy(Ref& target) {
  Ref fresh = pending_copy(*target);
  evaluate(*fresh);
  target = std::move(fresh);
}

/// Makes the target stored. A constant that others hold stays a constant for them.
void materialise(Ref& target) {
  if (target->kind == Kind::constant) target = pending_copy(*target);
  evaluate(*target);
}

/// For when `source` could not be evaluated straight into the region that `region_of` gives:
/// because it overlaps its own place, or else because the target's buffer is not to be written.
void write_apart(Ref& target, Ref& source, bool overlaps, FunctionRef<Layout()> region_of) {
  if (overlaps) {
    evaluate(*source);
    source = pending_copy(*source);
  } else {
    replace_with_copy(target);
  }
  if (!evaluate_into(*source, *target->storage, region_of())) {
    internal_error("a value still overlaps its place");
  }
}

bool is_one_box(const Window& window) {
  return std::ranges::all_of(window,
                             [](Range range) { return range.count == 1 || range.step == 1; });
}

/// Writes `value` to a new buffer, and copies only the slabs around its window from the target.
void rebuild(Ref& target, const Window& window, Node& value) {
  Graph& graph = *target->graph;
  Ref result = stored(graph, target->dtype, graph.context().allocate(target->bytes()),
                      row_major(target->shape()));
  result->checks = target->checks;
  const auto place = [&](Node& node, const Window& where) {
    if (!evaluate_into(node, *result->storage, windowed(result->layout, where))) {
      internal_error("a value could not be written to a fresh buffer");
    }
  };
  Window slab = whole_window(target->shape());
  for (int axis = 0; axis < target->shape().size(); ++axis) {
    const std::int64_t end = window[axis].start + window[axis].count;
    for (const Range side :
         {Range{0, window[axis].start}, Range{end, target->shape()[axis] - end}}) {
      slab[axis] = side;
      if (side.count > 0) place(*pending_copy(*view_of(target, slab)), slab);
    }
    slab[axis] = window[axis];
  }
  place(value, window);
  target = std::move(result);
}

}  // namespace

void write(Ref& target, const Window& window, Ref value) {
  if (value->size == 0) return;
  const Lock lock(target);
  if (value->size == target->size && is_one_box(window)) {
    target = std::move(value);
    return;
  }
  Ref source = placeable(std::move(value), *target);
  const bool is_large = 2 * source->size > target->size && is_one_box(window);
  if (target->kind != Kind::constant || !is_large) materialise(target);

  const auto region = [&] { return windowed(target->layout, window); };
  const bool is_clear = !target->is_pending() && clear_the_way(*target, region(), source.get());
  if (!is_clear || !evaluate_into(*source, *target->storage, region())) {
    if (is_large) {
      rebuild(target, window, *source);
    } else {
      write_apart(target, source, is_clear, region);
    }
  }
  inherit_checks(*target, *source);
}

void write_at(Ref& target, const Layout& place, Ref value) {
  const Lock lock(target);
  Ref source = placeable(std::move(value), *target);
  materialise(target);
  const auto region = [&] {
    return Layout{place.shape, place.strides, place.offset + target->layout.offset};
  };
  const bool is_clear =
      is_row_major(target->layout) && clear_the_way(*target, region(), source.get());
  if (!is_clear || !evaluate_into(*source, *target->storage, region())) {
    write_apart(target, source, is_clear, region);
  }
  inherit_checks(*target, *source);
}

void scatter(Ref& target, const Window& window, AxisSet indexed, Ref indices, Ref values,
             bool is_distinct) {
  const Lock lock(target);
  const std::array operands{std::move(indices), std::move(values)};
  const Node& picks = *operands[0];
  const Node& source = *operands[1];
  if (source.size == 0) return;
  evaluate(std::array{operands[0].get(), operands[1].get()});
  if (!is_row_major(picks.layout)) move_out(*operands[0]);
  materialise(target);
  if (!clear_the_way(*target, windowed(target->layout, window), nullptr)) replace_with_copy(target);

  const Layout region = windowed(target->layout, window);
  kernel::Scatter scatter{.dtype = target->dtype,
                          .count = picks.size,
                          .is_distinct = is_distinct,
                          .indices = {picks.storage->memory(), picks.layout.offset},
                          .target = target->storage->memory(),
                          .indexed = {.offset = region.offset},
                          .values = {source.storage->memory(), source.layout.offset},
                          .value_stride = source.layout.strides[0],
                          .value_rest = sub_shape(source.layout.strides, 1, source.layout.rank())};
  for (int axis = 0; axis < region.rank(); ++axis) {
    (indexed.contains(axis) ? scatter.indexed : scatter.rest)
        .append(region.shape[axis], region.strides[axis]);
  }
  target->graph->context().run(scatter);
  for (const Ref& operand : operands) inherit_checks(*target, *operand);
}

void make_exclusive(Ref& target, Leases leases) {
  if (target->size == 0) return;
  const Lock lock(target);
  materialise(target);
  if (!is_row_major(target->layout) || target->storage->buffer.bytes() != target->bytes() ||
      !clear_the_way(*target, target->layout, nullptr, leases)) {
    replace_with_copy(target);
  }
}

void move_out(Node& node) {
  const Ref fresh = pending_copy(node);
  evaluate(*fresh);
  node.graph->store(node, *fresh->storage, fresh->layout);
}

void end_loan(Ref loan) noexcept {
  Graph& graph = *loan->graph;
  const Lock lock(graph);
  const detail::InterruptScope uninterrupted(nullptr);
  const Ref own = std::move(loan);
  Storage& storage = *own->storage;
  const auto others = [&] {
    std::vector<Node*> nodes;
    for (Node& node : storage.nodes) {
      if (!node.leased) nodes.push_back(&node);
    }
    return nodes;
  };
  try {
    std::vector<Node*> unheld = others();
    std::erase_if(unheld, [](const Node* node) { return node->is_held(); });
    std::vector<Node*> readers = held_readers(unheld, nullptr);
    std::erase_if(readers,
                  [&](const Node* node) { return node->bytes() > storage.buffer.bytes(); });
    evaluate(readers);
    for (Node* node : others()) copy_out(*node);
  } catch (const std::exception&) {
    graph.forget_orphan(storage);
    storage.lost = true;
    storage.buffer = {};
  }
}

}  // namespace plait::graph

#include "graph/write.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "graph/calls.h"
#include "graph/concat.h"
#include "graph/copies.h"
#include "graph/evaluate.h"
#include "graph/pending_limits.h"
#include "graph/record.h"
#include "graph/reporter.h"
#include "graph/sharing.h"
#include "plait/error.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

/// Each write looks at every view of its buffer. Past this many it moves them all out of the way,
/// even those that it does not overlap, or a loop that keeps a row each turn would be quadratic.
constexpr int kMaxViews = 64;

Ref view_of(Ref source, const Window& window) {
  return view(std::move(source), [&](const Layout& layout) { return windowed(layout, window); });
}

/// A node for `value` that can be evaluated into a window of `target`, and that storing the target
/// leaves pending. A held value becomes a view of that window, which spares storing it twice, if it
/// is large enough.
Ref placeable(Ref value, const Node& target) {
  const bool may_move = value->handles == 1 || value->size >= target.size / kMaxPinnedRatio;
  const bool is_free = value->uses == 0 && value.get() != &target;
  const bool is_formula = value->arity > 0 && value->kind != Kind::view &&
                          value->kind != Kind::concat && !is_call(value->kind);
  if (is_formula && is_free && may_move) return value;
  Ref node = pending_copy(*value);
  value = Ref();
  return node;
}

/// Before `region` of a stored target is overwritten, runs the readers of what is there, other than
/// `value`, and copies out held views of it. False if a copy of the target is cheaper.
bool flush_readers(Node& target, const Layout& region, const Node* value,
                   Leases leases = Leases::leave) {
  if (target.handles > 1 || target.storage->buffer.is_borrowed() || may_repeat(target.layout)) {
    return false;
  }
  start_queue(*target.graph);
  const bool is_crowded = target.storage->node_count > kMaxViews;
  std::vector<Node*> in_the_way;
  std::vector<Node*> unheld{&target};
  std::int64_t to_copy = 0;
  for (Node& node : target.storage->nodes) {
    const bool overlaps = may_overlap(node.layout, region);
    if (node.leased && overlaps && leases == Leases::leave) return false;
    if (&node == &target || node.leased || !(overlaps || is_crowded)) continue;
    (node.is_held() ? in_the_way : unheld).push_back(&node);
    if (node.is_held()) to_copy += planner::distinct_elements(node);
  }
  const std::vector<Node*> readers = held_readers(unheld, value);
  const auto is_wasteful = [&](const Node* node) {
    return node->size > target.size && planner::is_expanding(*node);
  };
  if (to_copy >= target.size || std::ranges::any_of(readers, is_wasteful)) return false;

  try {
    const Occasion occasion("a write is about to change what it reads");
    evaluate(readers);
  } catch (const OutOfMemoryError&) {
    return false;  // That is for whoever reads them to hear.
  }
  for (Node* node : in_the_way) move_distinct_out(*node);
  return true;
}

void replace_with_copy(Ref& target) {
  const Occasion occasion("a write needs a buffer that nothing else looks into");
  target = stored_copy(*target);
}

/// Makes the target stored. A constant that others hold stays a constant for them.
void materialise(Ref& target) {
  if (target->kind == Kind::constant) target = pending_copy(*target);
  evaluate(*target);
}

/// For when `source` could not be evaluated straight into the place that `region` gives:
/// because it overlaps its own place, or else because the target's buffer is not to be written.
void write_via_temporary(Ref& target, Ref& source, bool overlaps, FunctionRef<Layout()> region) {
  if (overlaps) {
    evaluate(*source);
    source = pending_copy(*source);
  } else {
    replace_with_copy(target);
  }
  if (!evaluate_into(*source, *target->storage, region())) {
    internal_error("a value still overlaps its place");
  }
}

bool is_one_box(const Window& window) {
  return std::ranges::all_of(window,
                             [](Range range) { return range.count == 1 || range.step == 1; });
}

/// `value` in a window of `base`, as a pending concat of it and the slabs around it.
Ref laid_over(const Ref& base, const Window& window, Ref value) {
  Window slab = window;
  for (int axis = base->shape().size() - 1; axis >= 0; --axis) {
    const std::int64_t extent = base->shape()[axis];
    const std::int64_t end = window[axis].start + window[axis].count;
    if (window[axis].count == extent) continue;
    const auto part = [&](Range range) {
      slab[axis] = range;
      return view_of(base, slab);
    };
    Shape shape = value->shape();
    shape[axis] = extent;
    std::array pieces{part({0, window[axis].start}), std::move(value), part({end, extent - end})};
    slab[axis] = {0, extent};
    value = concat(pieces, axis, shape);
  }
  return value;
}

/// Where in its buffer a row-major target has the positions of `place`.
Layout region_of(const Node& target, const Layout& place) {
  return {place.shape, place.strides, place.offset + target.layout.offset};
}

/// Runs a kernel that writes `operands` to shared memory, after the other side's work so far and
/// before any that it queues later. They are copied first, since they may look into the same
/// memory by way of another buffer.
void write_shared(Ref& home, std::span<Ref> operands, FunctionRef<void()> run) {
  kernel::Backend& backend = home->graph->context().backend();
  {
    const Lock lock(home);
    backend.follow_other_streams();
    for (Ref& operand : operands) {
      operand = pending_copy(*operand);
      evaluate(*operand);
    }
    finish_readers_before_write(home);
    run();
  }
  backend.synchronize();
}

/// The same values. Storing a constant then takes one element.
Ref broadcast_if_constant(Ref node) {
  const Lock lock(node);
  if (node->kind != Kind::constant) return node;
  const Shape shape = node->shape();
  const std::uint64_t fingerprint = node->fingerprint;
  Ref one = view(std::move(node),
                 [&](const Layout&) { return row_major(Shape::filled(shape.size(), 1)); });
  node = view(stored_copy(*one),
              [&](const Layout& layout) { return broadcast_layout(layout, shape); });
  node->fingerprint = fingerprint;
  return node;
}

void run_scatter(Node& target, const Layout& region, const planner::Scatter& scatter,
                 std::span<const Ref> operands) {
  const Ref call = make_call(*target.graph, scatter, target.dtype, region.shape);
  for (const Ref& operand : operands) Graph::add_input(*call, *operand);
  evaluate_into(*call, *target.storage, region);
  for (const Ref& operand : operands) inherit(target, *operand);
}

}  // namespace

void assign(Ref& target, Ref value) {
  if (is_shared(target)) {
    write_at(target, row_major(target->shape()), std::move(value));
  } else {
    target = std::move(value);
  }
}

void write(Ref& target, const Window& window, Ref value) {
  if (value->size == 0) return;
  if (is_shared(target)) {
    write_at(target, windowed(row_major(target->shape()), window), std::move(value));
    return;
  }
  const Lock lock(target);
  if (value->size == target->size && is_one_box(window)) {
    target = std::move(value);
    return;
  }
  const bool reads_shared_memory = value->home != nullptr;
  Ref source = placeable(std::move(value), *target);
  const bool is_large =
      2 * source->size > target->size && is_one_box(window) && source->bytes() > kSmallSourceBytes;
  if (target->kind != Kind::constant || !is_large) materialise(target);

  const auto region = [&] { return windowed(target->layout, window); };
  const bool is_clear = !target->is_pending() && flush_readers(*target, region(), source.get());
  if (is_clear && evaluate_into(*source, *target->storage, region())) {
    inherit(*target, *source);
  } else if (is_large) {
    const std::uint64_t written = source->fingerprint;
    Ref whole = laid_over(target, window, std::move(source));
    if (reads_shared_memory) evaluate(*whole);
    // It must not show which way was taken.
    whole->fingerprint = target->fingerprint;
    mix_fingerprint(*whole, written);
    target = std::move(whole);
  } else {
    write_via_temporary(target, source, is_clear, region);
    inherit(*target, *source);
  }
  mix_fingerprint(*target, std::as_bytes(std::span(window)));
}

void write_at(Ref& target, const Layout& place, Ref value) {
  if (is_shared(target)) {
    write_shared(target, {&value, 1}, [&] {
      if (!evaluate_into(*pending_copy(*value), *target->storage, region_of(*target, place)))
        internal_error("a copy overlaps shared memory");
      inherit(*target, *value);
    });
    return;
  }
  const Lock lock(target);
  Ref source = placeable(std::move(value), *target);
  materialise(target);
  const auto region = [&] { return region_of(*target, place); };
  const bool is_clear =
      is_row_major(target->layout) && flush_readers(*target, region(), source.get());
  if (!is_clear || !evaluate_into(*source, *target->storage, region())) {
    write_via_temporary(target, source, is_clear, region);
  }
  inherit(*target, *source);
  mix_fingerprint(*target, place);
}

void scatter(Ref& target, const Layout& place, AxisSet indexed, Ref indices, Ref values,
             kernel::Scatter::Mode mode) {
  if (values->size == 0) return;
  std::array operands{std::move(indices), broadcast_if_constant(std::move(values))};
  const auto run = [&] {
    run_scatter(*target, region_of(*target, place), {indexed, mode}, operands);
    mix_fingerprint(*target, place);
  };
  if (is_shared(target)) {
    write_shared(target, operands, run);
    return;
  }
  const Lock lock(target);
  evaluate(std::array{operands[0].get(), operands[1].get()});
  if (!is_row_major(operands[0]->layout)) move_out(*operands[0]);
  materialise(target);
  if (!is_row_major(target->layout) || !flush_readers(*target, region_of(*target, place), nullptr))
    replace_with_copy(target);
  run();
}

void make_exclusive(Ref& target, Leases leases) {
  if (target->size == 0 || is_shared(target)) return;
  const Lock lock(target);
  materialise(target);
  if (!is_row_major(target->layout) || target->storage->buffer.bytes() != target->bytes() ||
      !flush_readers(*target, target->layout, nullptr, leases)) {
    replace_with_copy(target);
  }
}

void expose(Ref& target, Leases leases) {
  make_exclusive(target, leases);
  target->storage->is_exposed = true;
  target->storage->packed.reset();
}

}  // namespace plait::graph

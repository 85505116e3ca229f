#include "graph/direct_picking.h"

#include <optional>

#include "base/arithmetic.h"
#include "graph/direct_storage.h"
#include "graph/evaluate.h"
#include "graph/record.h"

namespace plait::graph {
namespace {

using kernel::HostRows;

/// The most that indices pick at once. More is worth threads, and fusing with what reads it.
constexpr std::int64_t kMaxPickedBytes = 1 * kMiB;

bool may_take_long(const Node& indices, Duration duration) {
  return duration == Duration::any && indices.dtype == bool_;
}

bool try_store(Node& node, bool may_plan) {
  if (!may_plan) return direct_of(node).try_store(node);
  evaluate(node);
  return true;
}

/// The axes that some indices pick from, as one, and those after them as a row.
struct Picking {
  std::int64_t count;
  std::int64_t stride;  // From one row to the next.
  std::int64_t row_length;
  Shape shape;  // Of what is picked.
};

/// The device's loops keep what the indices name.
std::optional<Picking> pick_from(const Layout& layout, DType dtype, Node& indices,
                                 Duration duration) {
  const bool is_long = may_take_long(indices, duration);
  DirectEvaluator& direct = direct_of(indices);
  const bool is_mask = indices.dtype == bool_;
  const int picked = is_mask ? indices.shape().size() : 1;
  if (picked == 0 || picked > layout.rank() || (picked > 1 && !is_row_major(layout)) ||
      (is_mask ? indices.shape() != sub_shape(layout.shape, 0, picked)
               : !is_integer(indices.dtype)))
    return std::nullopt;
  std::int64_t row_length = 1;
  for (int axis = layout.rank() - 1; axis >= picked; --axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] != row_length) return std::nullopt;
    row_length *= layout.shape[axis];
  }
  const bool is_small = DirectEvaluator::takes(int64, indices.shape());
  if (row_length == 0 || indices.size == 0 || !(is_small || is_long) ||
      !try_store(indices, duration == Duration::any) || !(is_small || is_row_major(indices.layout)))
    return std::nullopt;
  const std::optional<std::int64_t> count =
      direct.loops()->resolve(direct.array_of(indices), layout.shape[0]);
  if (!count || (!is_long && *count > kMaxPickedBytes / itemsize(dtype) / row_length))
    return std::nullopt;

  std::optional<Picking> picking(std::in_place, *count, picked > 1 ? row_length : layout.strides[0],
                                 row_length, is_mask ? Shape{*count} : indices.shape());
  for (int axis = picked; axis < layout.rank(); ++axis)
    picking->shape.push_back(layout.shape[axis]);
  if (picking->shape.size() > max_rank) picking.reset();
  return picking;
}

}  // namespace

Ref try_take(const Ref& source, const Ref& indices, Duration duration) {
  if (!is_accessible(*source) || indices->graph != source->graph) return {};
  const Lock lock(source);
  DirectEvaluator& direct = direct_of(*source);
  const bool is_long = may_take_long(*indices, duration);
  if (direct.loops() == nullptr || source->size == 0 || source->kind == Kind::constant) return {};
  // In one plan, the two share their work.
  if (is_long) evaluate(std::array{source.get(), indices.get()});
  if (!direct.try_store(*source)) return {};
  const std::optional<Picking> picking =
      pick_from(source->layout, source->dtype, *indices, duration);
  if (!picking) return {};
  const std::int64_t size = itemsize(source->dtype);
  const std::int64_t row_bytes = picking->row_length * size;
  const std::int64_t bytes = row_bytes * picking->count;
  const HostRows from{address_of(*source, source->layout.offset), picking->stride * size};
  runtime::Buffer buffer = source->graph->context().allocate(bytes);
  direct.count_launch(bytes);
  direct.loops()->take({static_cast<std::byte*>(buffer.memory()), row_bytes}, from, row_bytes);
  return stored(*source->graph, source->dtype, std::move(buffer), row_major(picking->shape));
}

bool try_put(const Ref& target, const Layout& place, const Ref& indices, const Ref& values,
             Duration duration) {
  if (!is_accessible(*target) || indices->graph != target->graph || is_half(target->dtype))
    return false;
  const Lock lock(target);
  DirectEvaluator& direct = direct_of(*target);
  const bool is_long = may_take_long(*indices, duration);
  if (direct.loops() == nullptr || !try_materialise(*target) ||
      (values->kind != Kind::constant && !try_store(*values, is_long)))
    return false;
  const std::optional<Picking> picking = pick_from(place, target->dtype, *indices, duration);
  if (!picking || !is_writable(*target) || target->storage->node_count > 1) return false;
  const bool is_one = values->size == 1 && values->shape().size() <= picking->shape.size();
  if (is_one ? picking->row_length > 1
             : values->is_pending() || values->shape() != picking->shape ||
                   !is_row_major(values->layout))
    return false;
  const std::int64_t size = itemsize(target->dtype);
  const std::int64_t row_bytes = picking->row_length * size;
  const HostRows to{address_of(*target, target->layout.offset + place.offset),
                    picking->stride * size};
  direct.count_launch(row_bytes * picking->count);
  direct.loops()->put(to, {direct.array_of(*values).first(), is_one ? 0 : row_bytes}, row_bytes);
  note_write(*target);
  return true;
}

}  // namespace plait::graph

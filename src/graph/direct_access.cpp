#include "graph/direct_access.h"

#include <optional>

#include "base/words.h"
#include "graph/evaluator.h"
#include "graph/fingerprint.h"
#include "graph/record.h"

namespace plait::graph {
namespace {

using kernel::Direct;
using kernel::HostRows;
using Access = HostMirrors::Access;

/// A write looks at every view of its buffer. With more, the general way moves them out.
constexpr int kMaxViews = 32;

bool is_on_host(const Node& node) { return node.graph->context().properties().is_host; }

bool is_accessible(const Node& node) { return is_on_host(node) && !FingerprintScope::is_open(); }

DirectEvaluator& direct_of(const Node& node) { return node.graph->evaluator().direct; }

std::byte* address_of(const Node& stored, std::int64_t offset) {
  return static_cast<std::byte*>(stored.storage->memory()) + offset * itemsize(stored.dtype);
}

/// Null for one of a GPU's that the host has no copy of.
std::byte* find_element(const Node& stored, std::int64_t offset, Access access) {
  if (is_on_host(stored)) return address_of(stored, offset);
  return stored.graph->evaluator().mirrors.find(stored, offset, access);
}

/// In the buffer, of the element at a row-major position.
std::int64_t offset_of(const Node& stored, std::int64_t position) {
  const Layout& layout = stored.layout;
  // This spares the divisions.
  if (layout.rank() > 1 && is_row_major(layout)) return layout.offset + position;
  return position_of(layout, position);
}

/// Whether a stored node is row-major in plait's own memory, with one handle and no pending reader
/// other than `ending_uses` of them.
bool is_writable(const Node& target, int ending_uses = 0) {
  if (target.handles > 1 || target.uses > ending_uses) return false;
  const Storage& storage = *target.storage;
  return !storage.buffer.is_borrowed() && storage.sharers == 0 && storage.node_count <= kMaxViews &&
         is_row_major(target.layout);
}

/// Whether it is stored, if need be by this call. A constant that others hold stays one for them.
bool try_materialise(Node& target) {
  return !target.is_pending() || (target.handles == 1 && direct_of(target).try_store(target));
}

/// Whether another node that `is_needed` looks into `region` of the target's buffer.
template <class IsNeeded>
bool is_viewed(const Node& target, const Layout& region, const IsNeeded& is_needed) {
  for (const Node& node : target.storage->nodes) {
    if (&node != &target && is_needed(node) && may_overlap(node.layout, region)) return true;
  }
  return false;
}

bool is_viewed(const Node& target, const Layout& region) {
  return is_viewed(target, region, [](const Node& /*view*/) { return true; });
}

void note_write(Node& target) {
  if (is_on_host(target)) target.storage->packed.reset();
  mix_fingerprint(target, target.serial);
}

/// The axes that some indices pick from, as one, and those after them as a row.
struct Picking {
  Direct::Positions positions;
  std::int64_t stride;  // From one row to the next.
  std::int64_t row_length;
  Shape shape;  // Of what is picked.
};

std::optional<Picking> pick_from(const Layout& layout, Node& indices) {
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
  if (row_length == 0 || row_length > Direct::kMaxElements || indices.size == 0 ||
      direct.loops() == nullptr || !DirectEvaluator::takes(indices) || !direct.try_store(indices))
    return std::nullopt;
  const auto positions = direct.loops()->resolve(direct.array_of(indices), layout.shape[0]);
  if (!positions || std::ssize(*positions) * row_length > Direct::kMaxElements) return std::nullopt;

  std::optional<Picking> picking(std::in_place, *positions,
                                 picked > 1 ? row_length : layout.strides[0], row_length,
                                 is_mask ? Shape{std::ssize(*positions)} : indices.shape());
  for (int axis = picked; axis < layout.rank(); ++axis)
    picking->shape.push_back(layout.shape[axis]);
  if (picking->shape.size() > max_rank) picking.reset();
  return picking;
}

}  // namespace

bool try_evaluate(const Ref& node) {
  if (!is_on_host(*node)) return false;
  const Lock lock(node);
  return direct_of(*node).try_store(*node);
}

bool try_read_element(const Ref& source, std::int64_t position, bool may_evaluate, Bits& bits) {
  Node& node = *source;
  if (FingerprintScope::is_open()) return false;
  const Lock lock(source);
  if (node.kind == Kind::constant) {
    bits = node.value[0];
    return node.checks == nullptr;
  }
  if (node.is_pending() && !(may_evaluate && direct_of(node).try_store(node))) return false;
  const std::byte* const element = find_element(node, offset_of(node, position), Access::read);
  if (element == nullptr) return false;
  bits = load_word(element, itemsize(node.dtype));
  // Other code's bools may be any byte.
  if (node.dtype == bool_ && bits != 0) bits = 1;
  return true;
}

bool try_write_element(const Ref& target, std::int64_t position, Bits bits) {
  Node& node = *target;
  if (FingerprintScope::is_open()) return false;
  const Lock lock(target);
  if (!try_materialise(node) || !is_writable(node)) return false;
  const std::int64_t offset = node.layout.offset + position;
  if (node.storage->node_count > 1 && is_viewed(node, {.offset = offset})) return false;
  std::byte* const element = find_element(node, offset, Access::write);
  if (element == nullptr) return false;
  store_word(element, bits, itemsize(node.dtype));
  note_write(node);
  return true;
}

bool try_write_constant(const Ref& target, std::int64_t position, const Ref& value) {
  if (!value->shape().empty() || is_half(value->dtype) || is_complex(value->dtype)) return false;
  const Lock lock(target);
  return value->kind == Kind::constant && value->checks == nullptr &&
         try_write_element(target, position, value->value[0]);
}

std::function<void()> fetch_of_neighbours(const Ref& source, std::int64_t position) {
  if (is_on_host(*source) || FingerprintScope::is_open()) return {};
  const Lock lock(source);
  if (source->is_pending()) return {};
  HostMirrors& mirrors = source->graph->evaluator().mirrors;
  const std::int64_t offset = offset_of(*source, position);
  if (!mirrors.should_fetch(*source, offset)) return {};
  return [&mirrors, source, offset] { mirrors.fetch(source, offset); };
}

Ref element_constant(Graph& graph, DType dtype, Bits bits) {
  const Lock lock(graph);
  Ref node = graph.make(Kind::constant, dtype, {});
  node->value[0] = bits;
  node->fingerprint = static_cast<std::uint64_t>(dtype);
  mix_fingerprint(*node, bits);
  return node;
}

Ref try_view(const Ref& source, const Layout& place) {
  if (!is_accessible(*source)) return {};
  Graph& graph = *source->graph;
  const Lock lock(graph);
  if (source->is_pending() || !is_row_major(source->layout)) return {};
  Ref node = graph.make(Kind::stored, source->dtype, place.shape);
  graph.store(*node, *source->storage, place, source->layout.offset);
  return node;
}

Ref try_copy(const Ref& source) {
  if (!is_accessible(*source) || !DirectEvaluator::takes(*source) || source->size == 0) return {};
  const Lock lock(source);
  DirectEvaluator& direct = direct_of(*source);
  kernel::Direct* const loops = direct.loops();
  if (source->is_pending() || loops == nullptr) return {};
  Ref copy = unwritten(*source->graph, source->dtype, source->shape());
  copy->fingerprint = source->fingerprint;
  direct.count_launch(copy->bytes());
  loops->copy(direct.array_of(*copy), direct.array_of(*source));
  return copy;
}

bool try_write(const Ref& target, const Layout& place, const Ref& value) {
  if (!is_accessible(*target) || !DirectEvaluator::takes(target->dtype, place.shape)) return false;
  const Lock lock(target);
  DirectEvaluator& direct = direct_of(*target);
  if (!try_materialise(*target) || !direct.admits(*value)) return false;
  const auto ending_uses = [&](const Node& node) {
    return node.mark.walk == value->mark.walk ? node.mark.inner_uses : 0;
  };
  const auto is_needed = [&](const Node& node) {
    return node.handles > (&node == value.get() ? 1 : 0) || node.uses > ending_uses(node);
  };
  if (!is_writable(*target, ending_uses(*target))) return false;
  std::optional<Layout> shifted;
  if (target->layout.offset != 0) shifted.emplace(place).offset += target->layout.offset;
  const Layout& region = shifted ? *shifted : place;
  if (is_viewed(*target, region, is_needed)) return false;
  direct.write(*value, *target->storage, region);
  note_write(*target);
  return true;
}

Ref try_take(const Ref& source, const Ref& indices) {
  if (!is_accessible(*source) || indices->graph != source->graph) return {};
  const Lock lock(source);
  DirectEvaluator& direct = direct_of(*source);
  if (source->size == 0 || source->kind == Kind::constant || !direct.try_store(*source)) return {};
  const std::optional<Picking> picking = pick_from(source->layout, *indices);
  if (!picking) return {};
  const std::int64_t size = itemsize(source->dtype);
  const std::int64_t row_bytes = picking->row_length * size;
  const std::int64_t bytes = row_bytes * std::ssize(picking->positions);
  const HostRows from{address_of(*source, source->layout.offset), picking->stride * size};
  runtime::Buffer buffer = source->graph->context().allocate(bytes);
  direct.count_launch(bytes);
  direct.loops()->take({static_cast<std::byte*>(buffer.memory()), row_bytes}, from,
                       picking->positions, row_bytes);
  return stored(*source->graph, source->dtype, std::move(buffer), row_major(picking->shape));
}

bool try_put(const Ref& target, const Layout& place, const Ref& indices, const Ref& values) {
  if (!is_accessible(*target) || indices->graph != target->graph || is_half(target->dtype))
    return false;
  const Lock lock(target);
  DirectEvaluator& direct = direct_of(*target);
  if (!try_materialise(*target) || (values->kind != Kind::constant && !direct.try_store(*values)))
    return false;
  const std::optional<Picking> picking = pick_from(place, *indices);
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
  direct.count_launch(row_bytes * std::ssize(picking->positions));
  direct.loops()->put(to, {direct.array_of(*values).first(), is_one ? 0 : row_bytes},
                      picking->positions, row_bytes);
  note_write(*target);
  return true;
}

}  // namespace plait::graph

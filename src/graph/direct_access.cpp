#include "graph/direct_access.h"

#include <algorithm>
#include <optional>

#include "base/words.h"
#include "graph/direct_storage.h"
#include "graph/record.h"
#include "runtime/watching.h"

namespace plait::graph {
namespace {

using Access = HostMirrors::Access;

/// Null for one of a GPU's that the host has no copy of.
inline std::byte* find_element(const Node& stored, std::int64_t offset, Access access) {
  if (is_on_host(stored)) return address_of(stored, offset);
  return stored.graph->evaluator().mirrors.find(stored, offset, access);
}

/// In the buffer, of the element at a row-major position.
inline std::int64_t offset_of(const Node& stored, std::int64_t position) {
  const Layout& layout = stored.layout;
  // This spares the divisions.
  if (layout.rank() > 1 && is_row_major(layout)) return layout.offset + position;
  return position_of(layout, position);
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

}  // namespace

bool try_evaluate(const Ref& node) {
  if (!is_on_host(*node)) return false;
  const Lock lock(node);
  return direct_of(*node).try_store(*node);
}

bool can_evaluate_briefly(const Ref& node) {
  if (!is_on_host(*node)) return false;
  const Lock lock(node);
  return !node->is_pending() || direct_of(*node).admits(*node);
}

bool try_read_element(const Ref& source, std::int64_t position, bool may_evaluate, Bits& bits) {
  Node& node = *source;
  if (FingerprintScope::is_open() || runtime::is_detecting()) return false;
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
  return [&mirrors, source, offset] { mirrors.fetch(source, {offset, 1}); };
}

bool are_seen_below(const Ref& integers, std::int64_t limit) {
  // With more the host takes longer than a launch. A larger part has too few neighbours to pay.
  constexpr std::int64_t kMostSeen = 256;
  constexpr std::int64_t kLeastParts = 16;
  const Node& node = *integers;
  if (is_on_host(node) || node.size > kMostSeen) return false;
  if (const Lock lock(integers);
      node.is_pending() || node.storage->buffer.bytes() < kLeastParts * node.bytes())
    return false;
  const Bits end = std::min<Bits>(limit, Bits{1} << (8 * itemsize(node.dtype) - 1));
  for (std::int64_t i = 0; i < node.size; ++i) {
    Bits bits = 0;
    if (!try_read_element(integers, i, false, bits)) {
      const std::function<void()> fetch = fetch_of_neighbours(integers, i);
      if (!fetch) return false;
      fetch();
      if (!try_read_element(integers, i, false, bits)) return false;
    }
    if (bits >= end) return false;
  }
  return true;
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

}  // namespace plait::graph

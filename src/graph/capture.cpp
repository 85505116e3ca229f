#include "graph/capture.h"

#include "graph/graph.h"
#include "graph/pairs.h"

namespace plait::graph {
namespace {

bool has_outside_view_or_call(const Node& node) {
  bool is_found = false;
  for (const Edge& edge : node.readers) {
    const Node& reader = *edge.reader;
    is_found |= reader.mark.walk != node.mark.walk &&
                (reader.kind == Kind::view || reader.kind == Kind::call);
  }
  return is_found;
}

void add_value(planner::Request& request, const Node& node, const Destination* destination) {
  planner::Value value{.kind = node.kind,
                       .dtype = node.dtype,
                       .arity = node.arity,
                       .is_held = node.is_held(),
                       .has_outside_readers = node.uses > node.mark.inner_uses};
  std::int64_t offset = node.kind == Kind::view ? node.layout.offset : 0;
  if (node.arity > 0) {
    value.op = node.op;
    value.axis = node.axis;
    value.port = node.port;
    value.axes = node.axes;
    value.is_held_by_user = node.is_held_by_user();
    value.is_pairwise = is_pairwise(node);
    value.is_unpacked = node.is_unpacked;
    value.is_saved = node.saves > 0;
    value.is_recomputed = node.is_recomputed;
    value.has_outside_views_or_calls = value.has_outside_readers && has_outside_view_or_call(node);
    for (int i = 0; i < node.arity; ++i) value.inputs[i] = node.input(i).mark.index;
    if (node.kind == Kind::call) request.calls.push_back(*node.call);
  } else if (Storage* storage = node.storage) {
    if (destination != nullptr && storage == destination->storage) {
      value.overlaps_destination = may_overlap(node.layout, *destination->layout);
      if (value.overlaps_destination) offset = node.layout.offset - destination->layout->offset;
    } else if (storage->held_nodes == 0 && storage->mark.nodes == storage->node_count &&
               !storage->buffer.is_borrowed()) {
      if (storage->mark.index < 0) {
        storage->mark.index = static_cast<int>(request.storage_bytes.size());
        request.storage_bytes.push_back(storage->buffer.bytes());
      }
      value.storage = storage->mark.index;
    }
    // Nothing else that the planner decides depends on who needs a stored value.
    if (value.storage == planner::kNone) value.is_held = value.has_outside_readers = true;
  }
  request.add(value, node.layout, offset);
}

}  // namespace

void Capture::describe(std::span<Node* const> roots, const Destination* destination, Node* next) {
  Graph& graph = *roots.front()->graph;
  const std::uint64_t walk = graph.begin_walk();
  const auto reach = [&](Node& node) {
    if (node.mark.walk == walk) return;
    node.mark = {walk, static_cast<int>(nodes.size())};
    nodes.push_back(&node);
    if (node.storage == nullptr) return;
    if (node.storage->mark.walk != walk) node.storage->mark = {walk};
    ++node.storage->mark.nodes;
  };
  nodes.clear();
  for (Node* root : roots) root->is_mapped() ? fail_mapped() : reach(*root);
  if (next != nullptr) reach(*next);
  for (std::size_t i = 0; i < nodes.size();) {
    const Node& node = *nodes[i++];
    for (const Edge& edge : node.inputs()) {
      reach(*edge.source);
      ++edge.source->mark.inner_uses;
    }
    if (node.kind != Kind::call) continue;
    for (const Edge& edge : node.readers) {
      if (edge.reader->kind == Kind::result) reach(*edge.reader);
    }
  }

  const runtime::Context& context = graph.context();
  request.clear();
  const kernel::Properties& properties = context.properties();
  request.limits = {properties.max_operands, context.nearest(float64), context.nearest(uint64),
                    properties.guards_loads, properties.replays};
  request.roots = static_cast<int>(roots.size());
  if (destination != nullptr)
    request.destination = Layout{destination->layout->shape, destination->layout->strides};
  for (const Node* node : nodes) add_value(request, *node, destination);
}

}  // namespace plait::graph

#include "graph/costs.h"

#include <array>

namespace plait::graph {
namespace {

/// The most nodes that a value may have and still count as cheap.
constexpr int kCheapNodes = 8;

bool is_elementwise(const Node& node) {
  return node.kind >= Kind::copy && node.kind <= Kind::complex;
}

}  // namespace

std::int64_t distinct_elements(const Node& node) {
  if (node.kind != Kind::stored && node.kind != Kind::view) return node.size;
  std::int64_t count = 1;
  for (int axis = 0; axis < node.layout.rank(); ++axis) {
    if (node.layout.strides[axis] != 0) count *= node.layout.shape[axis];
  }
  return count;
}

int cost_of(const Node& node) {
  if (node.kind == Kind::gather) return info(kernel::Op::gather).cost;
  return node.kind == Kind::map ? info(node.op).cost : 0;
}

bool is_expanding(const Node& node) {
  if (node.kind == Kind::constant || node.kind == Kind::iota) return true;
  std::array<const Node*, kCheapNodes> found{&node};
  int count = 1;
  int cost = 0;
  for (int next = 0; next < count; ++next) {
    const Node& large = *found[next];
    cost += cost_of(large);
    const bool passes_through = large.kind == Kind::view && large.input(0).size >= large.size;
    if (cost > kExpensive || !(is_elementwise(large) || passes_through)) return false;
    for (const Edge& edge : large.inputs()) {
      if (2 * distinct_elements(*edge.source) <= node.size) continue;
      if (count == kCheapNodes) return false;
      found[count++] = edge.source;
    }
  }
  return true;
}

bool is_shallow(const Node& node) {
  if (!is_elementwise(node) || cost_of(node) > 1) return false;
  int loads = 0;
  for (const Edge& edge : node.inputs()) {
    const Kind kind = edge.source->kind;
    if (kind != Kind::stored && kind != Kind::constant && kind != Kind::iota) return false;
    loads += kind == Kind::stored ? 1 : 0;
  }
  return loads <= 1;
}

bool prefers_stored_input(const Node& view) {
  const Node& input = view.input(0);
  if (2 * view.size > input.size) return true;
  return (input.is_held() || input.uses > 1) && !is_expanding(input);
}

}  // namespace plait::graph

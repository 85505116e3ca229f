#include "planner/layouts.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "planner/costs.h"

namespace plait::planner {
namespace {

const Contract* as_product(const Node& node) {
  return node.kind == Kind::call ? std::get_if<Contract>(node.call) : nullptr;
}

bool is_private(const Node& node) { return !node.is_held && node.uses == 1; }

/// Of the result. A product is slow if its operands' closest elements lie along such an axis.
bool is_batch_axis(const Contract& product, int axis) {
  return product.in_a[axis] >= 0 && product.in_b[axis] >= 0;
}

/// Whether all the matrices of its size that a formula loads lie column by column.
bool loads_only_columns(Dataflow& flow, Node& formula) {
  flow.begin_walk();
  bool loads = false;
  for (std::vector<Node*> open{&formula}; !open.empty();) {
    Node& node = *open.back();
    open.pop_back();
    if (node.kind == Kind::constant || distinct_elements(node) < formula.size) continue;
    if (has_layout(node.kind)) {
      if (node.rank < 2 || node.layout.strides[node.rank - 2] != 1) return false;
      loads = true;
    } else if (!is_elementwise(node.kind) || node.is_held) {
      return false;
    } else {
      flow.add_unseen_inputs(node, open);
    }
  }
  return loads;
}

void try_columns(Dataflow& flow, const Node& reader, int side) {
  Node& operand = reader.input(side);
  const int rows = operand.rank - 2;
  if (operand.kind != Kind::map || !is_private(operand) || rows < 0) return;
  const Contract& product = *as_product(reader);
  for (int axis = 0; axis < reader.rank; ++axis) {
    if ((side == 0 ? product.in_a : product.in_b)[axis] == rows && is_batch_axis(product, axis))
      return;
  }
  if (!loads_only_columns(flow, operand)) return;
  operand.layout = row_major(operand.shape());
  operand.layout.strides[rows] = 1;
  operand.layout.strides[rows + 1] = operand.shape()[rows];
}

void try_writing_into(Node& copy) {
  if (copy.kind != Kind::copy || copy.input(0).kind != Kind::view) return;
  const Node& view = copy.input(0);
  Node& source = view.input(0);
  const Contract* product = as_product(source);
  if (product == nullptr || !is_private(view) || !is_private(source) || view.size != source.size)
    return;

  const Layout own = row_major(source.shape());
  const Layout wanted = row_major(copy.shape());
  Strides strides = own.strides;
  for (int axis = 0; axis < own.rank(); ++axis) {
    if (own.shape[axis] == 1) continue;
    int match = 0;
    while (match < view.rank && (view.shape()[match] != own.shape[axis] ||
                                 view.layout.strides[match] != own.strides[axis])) {
      ++match;
    }
    if (match == view.rank) return;
    strides[axis] = wanted.strides[match];
    if (strides[axis] == 1 && is_batch_axis(*product, axis)) return;
  }
  source.layout.strides = strides;
  source.stored_as = &copy;
}

}  // namespace

void choose_layouts(Dataflow& flow) {
  if (flow.request().calls.empty()) return;
  for (const Node& reader : flow.nodes()) {
    if (as_product(reader) == nullptr) continue;
    for (const int side : {0, 1}) {
      Node& operand = reader.input(side);
      try_columns(flow, reader, side);
      try_writing_into(operand.kind == Kind::view ? operand.input(0) : operand);
    }
  }
}

}  // namespace plait::planner

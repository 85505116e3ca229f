// Which of the formulas around a product go into its kernel. A backend may still run them apart.
#pragma once

#include "planner/dataflow.h"

namespace plait::planner {

/// Null unless the node is a pending product.
const Contract* as_product(const Node& node);

/// How a product comes by an operand.
struct OperandSource {
  Node* node;
  bool must_wait;  // Whether `node` must be stored first, after which there may be another answer.
};

/// A node that is pending, and need not be waited for, is a prologue.
OperandSource find_operand(Dataflow& flow, const Node& product, int side);

/// The last value that follows elementwise from the product and from stored values, and that would
/// otherwise take a kernel of its own. The product itself if there is none.
Node& find_epilogue(Dataflow& flow, Node& product);

/// Once a product's kernel has stored `result`: the nearest thing after it that no epilogue can do.
Cut cut_after_product(Dataflow& flow, Node& result);

/// The tree of concats that the product is a piece of, if all the other pieces are products too.
Node* find_concat_of_products(const Dataflow& flow, Node& product);

}  // namespace plait::planner

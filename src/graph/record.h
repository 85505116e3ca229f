// Making nodes. Arguments have been checked, and are on one device. These take the lock themselves.
#pragma once

#include <optional>
#include <span>

#include "base/function_ref.h"
#include "graph/check.h"
#include "graph/fingerprint.h"
#include "graph/graph.h"
#include "plait/scalar.h"

namespace plait::graph {

/// Notes that `node` is made from `source`. The lock must be held.
inline void inherit(Node& node, const Node& source) {
  mix_fingerprint(node, source.fingerprint);
  if (source.checks != nullptr) merge_checks(node, source.checks);
}

Ref stored(Graph& graph, DType dtype, runtime::Buffer buffer, const Layout& layout);

/// Row-major memory that the caller must fill before anyone reads it.
Ref unwritten(Graph& graph, DType dtype, const Shape& shape);

/// The same, made from `source`.
Ref empty_like(const Node& source, DType dtype, const Shape& shape);

Ref constant(Graph& graph, DType dtype, const Shape& shape, const Scalar& value);
Ref iota(Graph& graph, const Shape& shape);

/// The value of a constant of a real floating dtype, or nothing for any other node.
std::optional<double> constant_value(const Ref& node);

/// What a node computes from its inputs.
struct Operation {
  Kind kind;
  DType dtype;
  kernel::Op op = kernel::Op::load;
  AxisSet axes;
  int axis = 0;
};

/// Gives up the inputs' handles. Work may start here, if too much has piled up.
Ref record(const Operation& operation, const Shape& shape, std::span<Ref> inputs);

Ref copy(Ref source);

/// The same value, from new nodes for all that is pending behind it, so that computing the one
/// leaves the other pending. That must be a few views and elementwise ops. It takes a fraction of
/// the time of recording them again.
Ref duplicate(const Ref& formula);

/// If the node is a pending cast of 16-bit floats of `dtype` to float32, those. Otherwise null.
Ref before_widening(const Ref& node, DType dtype);

/// Gives the layout of a view from that of its source, or nothing if strides cannot express it. It
/// must succeed on a row-major layout.
using Relayout = FunctionRef<std::optional<Layout>(const Layout&)>;
Ref view(Ref source, Relayout relayout);

/// The view with each broadcast axis cut to one element.
Ref distinct_view(Ref source);

}  // namespace plait::graph

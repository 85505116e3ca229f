// Making nodes. Arguments have been checked, and are on one device. These take the lock themselves.
#pragma once

#include <optional>
#include <span>

#include "base/function_ref.h"
#include "graph/graph.h"
#include "plait/scalar.h"

namespace plait::graph {

Ref stored(Graph& graph, DType dtype, runtime::Buffer buffer, const Layout& layout);

/// Row-major memory that the caller must fill before anyone reads it.
Ref unwritten(Graph& graph, DType dtype, const Shape& shape);

Ref constant(Graph& graph, DType dtype, const Shape& shape, const Scalar& value);
Ref iota(Graph& graph, const Shape& shape);

/// What a node computes from its inputs.
struct Operation {
  Kind kind;
  DType dtype;
  kernel::Op op = kernel::Op::load;
  AxisSet axes;
};

/// Gives up the inputs' handles. Work may start here, if too much has piled up.
Ref record(const Operation& operation, const Shape& shape, std::span<Ref> inputs);

Ref copy(Ref source);

/// Gives the layout of a view from that of its source, or nothing if strides cannot express it. It
/// must succeed on a row-major layout.
using Relayout = FunctionRef<std::optional<Layout>(const Layout&)>;
Ref view(Ref source, Relayout relayout);

/// The view with each broadcast axis cut to one element.
Ref distinct_view(Ref source);

/// Multiplies `a`, of axes [batch, m, k], by `b`, of axes [batch, k, n], into [batch, m, n]. Batch
/// axes broadcast. The kernel starts at once, so that the device works while the host records.
struct ContractionRanks {
  int batch;
  int m;
  int k;
};
Ref contract(Ref a, Ref b, ContractionRanks ranks, const Shape& shape);

// These start at once too. The dtypes are those that their kernels take.

/// Running sums or products along an axis.
Ref scan(kernel::Op op, Ref source, int axis);

/// The row-major positions of the `count` elements that are set in a mask.
Ref set_positions(Ref mask, std::int64_t count);

/// Sorts along the last axis. Gives the values and, if they are wanted, the indices.
std::array<Ref, 2> sort(Ref source, bool descending, bool with_indices);

}  // namespace plait::graph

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

/// An axis of a product: which it is in each operand, or negative if it is not there. An extent of
/// one broadcasts.
struct ContractionAxis {
  int a;
  int b;

  std::int64_t extent(const Shape& in_a, const Shape& in_b) const {
    return a >= 0 && (b < 0 || in_a[a] != 1) ? in_a[a] : in_b[b];
  }
};

struct ContractionForm {
  std::span<const ContractionAxis> axes;  // The result's, and then those that are summed.
  int rank;                               // The result's.
  bool may_copy = true;                   // See kernel::Contraction.
  bool is_unrounded = false;              // Whether 16-bit floats give their float32 sums.
};

/// The kernel starts at once, so that the device works while the host records.
Ref contract(Ref a, Ref b, const ContractionForm& form, const Shape& shape);

// These start at once too. The dtypes are those that their kernels take.

/// Running sums or products along an axis.
Ref scan(kernel::Op op, Ref source, int axis);

/// The row-major positions of the `count` elements that are set in a mask.
Ref set_positions(Ref mask, std::int64_t count);

/// Sorts along the last axis. Gives the values and, if they are wanted, the indices.
std::array<Ref, 2> sort(Ref source, bool descending, bool with_indices);

/// Why the node's device cannot run the next two, unless it can.
std::optional<std::string> lacks(const Ref& node, kernel::Extra extra);

/// The arrays of a kernel::Factorisation, of which those that it does not use are null. Each
/// column-major matrix has the shape of its transpose.
struct Factors {
  Ref matrices;
  Ref values;
  Ref left;
  Ref right;
  Ref status;
};
/// Works on copies. `sides` are the right-hand sides of `lu`, if there are any.
Factors factorise(kernel::Factorisation::Method method, Ref matrices, std::int64_t vectors,
                  Ref sides);

Ref transform(kernel::Fourier::Form form, Ref source, const Shape& lengths);

}  // namespace plait::graph

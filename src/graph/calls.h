// The kernels that are not Programs. Factorisations and transforms start at once. The others wait
// in the graph's queue, and start in the order of their recording once there is enough work or
// something is evaluated. Arguments have been checked, and are on one device, with the dtypes that
// the kernels take. These take the lock themselves.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "graph/graph.h"

namespace plait::graph {

using planner::ContractionAxis;
using planner::Slide;

/// A pending call with no inputs yet.
Ref make_call(Graph& graph, planner::Call call, DType dtype, const Shape& shape);

struct ContractionForm {
  std::span<const ContractionAxis> axes;  // The result's, and then those that are summed.
  int rank;                               // The result's.
  bool may_copy = true;                   // See kernel::Contraction.
  bool is_unrounded = false;              // Whether 16-bit floats give their float32 sums.
  bool allows_tf32 = false;
  std::span<const Slide> slides = {};
};
Ref contract(Ref a, Ref b, const ContractionForm& form, const Shape& shape);

/// Running sums or products along an axis.
Ref scan(kernel::Op op, Ref source, int axis);

/// The row-major positions of the `count` elements that are set in a mask.
Ref set_positions(Ref mask, std::int64_t count);

/// Sorts along the last axis. Gives the values and, if they are wanted, the indices.
std::array<Ref, 2> sort(Ref source, bool descending, bool with_indices);

/// Some neighbouring places of the rows, were they sorted. See `kernel::Sort::selected`.
Ref select(Ref source, Range places);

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

// The kernels that are not Programs. Factorisations and transforms start at once. The others wait
// in the graph's queue, and start in the order of their recording once there is enough work or
// something is evaluated. Arguments have been checked, and are on one device, with the dtypes that
// the kernels take. These take the lock themselves.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "graph/graph.h"

namespace plait::graph {

using planner::ContractionAxis;
using planner::Slide;

/// A pending call with no inputs yet.
Ref make_call(Graph& graph, planner::Call call, DType dtype, const Shape& shape);

/// Null inputs are left out. The lock must be held, as for the next.
Ref record_call(planner::Call call, DType dtype, const Shape& shape,
                std::initializer_list<Node*> inputs);
Ref record_result(Node& call, int port, DType dtype, const Shape& shape);

struct ContractionForm {
  std::span<const ContractionAxis> axes;  // The result's, and then those that are summed.
  int rank;                               // The result's.
  bool may_copy = true;                   // See kernel::Contraction.
  bool is_unrounded = false;              // Whether 16-bit floats give their float32 sums.
  bool allows_tf32 = false;
  bool allows_int8 = false;
  std::span<const Slide> slides = {};
  bool makes_pairs = false;  // Whether the result counts as pairs (graph/pairs.h) at any size.
  bool zero_wins = false;    // See kernel::Attention. Other kernels ignore it.
};

/// A result that is pairs joins no queue. If an operand is pairs, it is computed in passing.
Ref contract(Ref a, Ref b, const ContractionForm& form, const Shape& shape);

/// Whether either would be so, with enough pairs that their gradients are pairs too.
bool has_pairs(const Ref& a, const Ref& b, const ContractionForm& form, const Shape& shape);

/// The product of `softmax(scores) * factor` with `values`, and if they are wanted the statistics
/// of kernel::Attention, in place of the scores' last axis. The factor may be null. The caller
/// queues the result, once it has dropped what it need not hold.
std::array<Ref, 2> attend(const Ref& scores, const Ref& factor, const Ref& values,
                          const ContractionForm& form, const Shape& shape, bool with_statistics);
void queue_attention(const Ref& result);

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

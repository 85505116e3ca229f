// The collectives as steps of a call, for those that are made of several. Each gives a result with
// no history, on the device of its argument.
#pragma once

#include "distributed/call.h"

namespace plait::distributed {

/// Throws DTypeError or ValueError unless tensors like `x` can be combined so.
void describe_reduction(Call& call, const Tensor& x, Reduce op);

Tensor all_reduced(Call& call, Tensor x, Reduce op);
Tensor broadcast_from(Call& call, Tensor x, int root);

/// These take and give parts along a first axis, with a row for each rank.
Tensor reduced_row(Call& call, Tensor rows, Reduce op);
Tensor gathered_rows(Call& call, Tensor x);
Tensor exchanged_rows(Call& call, Tensor rows);

/// Applies an elementwise collective to many tensors. Small ones are joined, so that each step
/// moves enough to be worth its latency.
Tensors in_buckets(Tensors tensors, FunctionRef<Tensor(Tensor)> collective);

}  // namespace plait::distributed

// Finding where a NaN or an infinity comes from. While a thread detects them, each of its
// operations runs at once and its result is looked at. One that makes an anomaly is noted beside
// its buffer, and so is whatever that passes into. Nothing is thrown then, since composites make
// harmless ones on purpose: a note is thrown only if it gets to where it can do harm.
#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"

namespace plait::graph {

/// For when this thread `is_detecting`. The lock must be held.
void evaluate_and_inspect(Node& node);

/// The same around a `write` of the pending `value` to `storage`.
bool write_and_inspect(Node& value, Storage& storage, FunctionRef<bool()> write);

/// Throws AnomalyError if the node has an anomaly that this thread has noted. It takes the lock
/// itself.
void check_anomaly(const Ref& node);

}  // namespace plait::graph

// Writes that change one handle's value and no other. These take the lock themselves. If they
// throw, the target keeps its value.
#pragma once

#include "graph/graph.h"

namespace plait::graph {

/// `value` has the target's shape and dtype.
void assign(Ref& target, Ref value);

/// `value` has the window's shape and the target's dtype.
void write(Ref& target, const Window& window, Ref value);

/// The same for the elements whose row-major positions `place` gives, each once.
void write_at(Ref& target, const Layout& place, Ref value);

/// Within `place`, which is as above, `indices` (one axis of the index dtype) picks among the
/// `indexed` axes in row-major order. `values` has a first axis to match, and then the other axes.
void scatter(Ref& target, const Layout& place, AxisSet indexed, Ref indices, Ref values,
             kernel::Scatter::Mode mode);

/// Makes the target stored, row-major and alone in a buffer of its own, with no pending reader.
/// Leases may stay if plait itself will not write to it. Shared memory stays as it is.
enum class Leases : std::uint8_t { leave, stay };
void make_exclusive(Ref& target, Leases leases = Leases::leave);

/// The same, before other code is given the address. The lock must be held.
void expose(Ref& target, Leases leases = Leases::leave);

}  // namespace plait::graph

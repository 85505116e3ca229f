// Reads and writes through indices or a mask in the host's memory, on the terms of
// graph/direct_access.h.
#pragma once

#include "graph/graph.h"

namespace plait::graph {

/// With `any`, the indices are computed however long that takes, and a mask may be of any size. A
/// mask must be counted at once in any case, whereas a large gather may yet fuse.
enum class Duration : bool { brief, any };

/// `source[indices]`, for integers or for a mask of the leading axes. Otherwise null, as it is for
/// an index out of range.
Ref try_take(const Ref& source, const Ref& indices, Duration duration);

/// The same as a write, within `place`, which gives row-major positions in the target. `values` has
/// the target's dtype.
bool try_put(const Ref& target, const Layout& place, const Ref& indices, const Ref& values,
             Duration duration);

}  // namespace plait::graph

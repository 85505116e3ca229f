// Counting the elements of a node that are not finite, on its device. The lock must be held.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace plait::graph {

/// The parts of a complex number count apart.
struct Census {
  std::int64_t nans = 0;
  std::int64_t infinities = 0;

  bool is_finite() const { return nans == 0 && infinities == 0; }
};

/// Of any dtype.
Census census_of(const Ref& node);

/// Of a real float: the row-major position of its first NaN or, with none, of its first infinity.
std::int64_t first_anomaly(const Ref& node, const Census& census);

/// The element of a real node at a position of a `shape` to which it is broadcast.
double element_of(const Ref& node, const Shape& shape, std::int64_t position);

}  // namespace plait::graph

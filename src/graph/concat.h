#pragma once

#include <span>

#include "graph/graph.h"

namespace plait::graph {

/// Joins pieces of one dtype into `shape`, and gives up their handles. It takes the lock itself.
///
/// The result stays pending. If the pieces only rearrange stored values, its readers load from
/// those. Otherwise the pieces are computed into their places after it is first read, by which time
/// the variables that went into them are usually gone, and need not be stored.
Ref concat(std::span<Ref> pieces, int axis, const Shape& shape);

}  // namespace plait::graph

#pragma once

#include "graph/calls.h"

namespace plait::graph {

/// A product of vectors or small matrices on the host, computed at once. Otherwise null. The shapes
/// alone decide, so a product's bits do not depend on what has been stored. The lock must be held.
Ref try_small_product(Node& a, Node& b, const ContractionForm& form, const Shape& shape);

}  // namespace plait::graph

#pragma once

#include "graph/calls.h"
#include "graph/direct_access.h"

namespace plait::graph {

/// A product of vectors or small matrices on the host, computed at once. Otherwise null. The shapes
/// alone decide, so a product's bits do not depend on what has been stored. The lock must be held.
Ref try_small_product(Node& a, Node& b, const ContractionForm& form, const Shape& shape);

/// Evenly spaced row-major positions in a tensor.
struct Line {
  const Ref& source;
  std::int64_t first;
  std::int64_t step;
  std::int64_t count;
};

/// The dot product of two lines of one dtype and length, on the terms of graph/direct_access.h.
bool try_dot(const Line& a, const Line& b, Bits& bits);

/// As `fetch_of_neighbours`, for when that has failed.
std::function<void()> fetch_for_dot(const Line& a, const Line& b);

}  // namespace plait::graph

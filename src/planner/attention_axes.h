#pragma once

#include "kernel/attention.h"

namespace plait::planner {

/// Finds which axes of a product's loop are the width, the queries and the keys, and puts them in
/// the order that the kernel has. A dot's two sides may trade places. Where no axis can play a
/// part, it gets one of extent one. `reduced` is nonzero for the axes that are summed.
void arrange_axes(kernel::Attention& attention, const Shape& reduced);

}  // namespace plait::planner

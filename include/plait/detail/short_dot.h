// Not part of the API: dot products in a loop over elements, with no graph, for the Python package.
#pragma once

#include <functional>
#include <optional>

#include "plait/detail/alias.h"

namespace plait::detail {

/// Of two short vectors of one dtype that are computed and record no gradient: on the CPU, or in
/// pages of a GPU's that the host has. Otherwise it gives nothing.
std::optional<Number> try_dot(Alias& a, Alias& b);

/// If that has failed on a GPU and it is time to fetch those pages, this gives the work that does
/// so, which waits for the device.
std::function<void()> fetch_for_dot(Alias& a, Alias& b);

}  // namespace plait::detail

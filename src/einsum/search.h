#pragma once

#include <limits>

#include "einsum/peers.h"
#include "einsum/tree.h"

namespace plait::ein {

/// A cheap order. The search is cut short once no order under `hopeless` multiplications is in
/// sight. Peers share the trials of each round, and go on from the best order that any has found.
Steps search(const Network& network, const SearchOptions& options,
             double hopeless = std::numeric_limits<double>::infinity(), const Peers& peers = {});

}  // namespace plait::ein

#pragma once

#include <limits>

#include "einsum/tree.h"

namespace plait::ein {

/// A cheap order. The search is cut short once no order under `hopeless` multiplications is in
/// sight.
Steps search(const Network& network, const SearchOptions& options,
             double hopeless = std::numeric_limits<double>::infinity());

}  // namespace plait::ein

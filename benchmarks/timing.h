#pragma once

#include <functional>
#include <vector>

namespace plait::bench {

using Work = std::function<void()>;

/// The median seconds that each takes. They take turns, so that a change in the machine's speed
/// falls on all alike; `settle` runs before each turn, and is not timed.
std::vector<double> median_seconds(const std::vector<Work>& contenders, const Work& settle = [] {});

}  // namespace plait::bench

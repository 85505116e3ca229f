#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <span>
#include <vector>

#include "einsum/tree.h"

namespace plait::ein {

/// The processes that prepare one contraction together.
struct Peers {
  int rank = 0;
  int size = 1;
  /// All call it with lists of one length, and get the list whose first number is least.
  std::function<std::vector<std::int64_t>(const std::vector<std::int64_t>&)> least;

  /// Replaces `steps` and `numbers` by those of the peer whose cost is least.
  void take_cheapest(double cost, Steps& steps, std::span<std::int64_t> numbers) const {
    // Floats that are not negative are in the order of their bits.
    std::vector list{std::bit_cast<std::int64_t>(cost)};
    for (const auto& step : steps) list.insert(list.end(), step.begin(), step.end());
    list.insert(list.end(), numbers.begin(), numbers.end());
    list = least(list);
    auto next = list.begin() + 1;
    for (auto& step : steps) {
      for (int& node : step) node = static_cast<int>(*next++);
    }
    std::copy(next, list.end(), numbers.begin());
  }
};

}  // namespace plait::ein

#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "plait/plan.h"

namespace plait::ein {

/// Labels of a Network, each at most once.
using Legs = std::vector<int>;

/// What an order depends on. Labels are numbered by rising extent. Those of extent one are left
/// out, and so are those that one input has and nothing else, which it sums by itself.
struct Network {
  Network() = default;
  /// Throws ValueError, blamed on the operation `name`.
  Network(std::string_view name, const std::vector<Labels>& given_inputs,
          const Labels& given_output, const std::map<std::int64_t, std::int64_t>& given_sizes);

  std::vector<Legs> inputs;
  Legs output;
  std::vector<std::int64_t> sizes;
  Labels names;                         // What each label was given as,
  std::map<std::int64_t, int> numbers;  // and the reverse.

  int leaves() const { return static_cast<int>(inputs.size()); }
  double size_of(const Legs& legs) const;
};

}  // namespace plait::ein

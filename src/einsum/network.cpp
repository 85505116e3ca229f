#include "einsum/network.h"

#include <algorithm>
#include <set>

#include "base/fail.h"

namespace plait::ein {

Network::Network(std::string_view name, const std::vector<Labels>& given_inputs,
                 const Labels& given_output,
                 const std::map<std::int64_t, std::int64_t>& given_sizes) {
  if (given_inputs.empty()) fail<ValueError>("{}: there are no operands", name);
  std::map<std::int64_t, int> uses;
  for (const Labels& labels : given_inputs) {
    for (const std::int64_t label : std::set(labels.begin(), labels.end())) ++uses[label];
  }
  for (const std::int64_t label : given_output) {
    if (!uses.contains(label))
      fail<ValueError>("{}: no operand has the output's label {}", name, label);
    if (std::ranges::count(given_output, label) > 1) {
      fail<ValueError>("{}: the output has label {} twice", name, label);
    }
    ++uses[label];
  }

  std::set<std::pair<std::int64_t, std::int64_t>> by_size;
  for (const auto& [label, count] : uses) {
    const auto size = given_sizes.find(label);
    if (size == given_sizes.end()) fail<ValueError>("{}: label {} has no extent", name, label);
    if (size->second < 0)
      fail<ValueError>("{}: label {} has an extent of {}", name, label, size->second);
    if (count > 1 && size->second > 1) by_size.emplace(size->second, label);
  }
  for (const auto& [size, label] : by_size) {
    numbers[label] = static_cast<int>(names.size());
    names.push_back(label);
    sizes.push_back(size);
  }

  const auto legs_of = [&](const Labels& labels) {
    Legs legs;
    for (const std::int64_t label : labels) {
      const auto found = numbers.find(label);
      if (found != numbers.end() && std::ranges::count(legs, found->second) == 0)
        legs.push_back(found->second);
    }
    return legs;
  };
  std::ranges::transform(given_inputs, std::back_inserter(inputs), legs_of);
  output = legs_of(given_output);
}

double Network::size_of(const Legs& legs) const {
  double size = 1;
  for (const int label : legs) size *= static_cast<double>(sizes[label]);
  return size;
}

}  // namespace plait::ein

#include "einsum/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>

#include "base/fail.h"
#include "einsum/search.h"

namespace plait {
namespace ein {
namespace {

std::vector<int> all_inputs(const Network& network) {
  std::vector<int> nodes(network.inputs.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

Plan plan_of(const Network& network, const Schedule& schedule) {
  const Costs costs = costs_of(network, schedule);
  Plan plan{.log10_flops = std::log10(std::max(costs.flops, 1.0)),
            .largest_intermediate = costs.largest,
            .peak_elements = costs.peak,
            .slices = costs.slices};
  std::vector<int> left = all_inputs(network);
  int next = network.leaves();
  for (const auto [a, b] : schedule.steps) {
    const auto low = std::ranges::lower_bound(left, std::min(a, b)) - left.begin();
    const auto high = std::ranges::lower_bound(left, std::max(a, b)) - left.begin();
    plan.path.push_back({static_cast<int>(low), static_cast<int>(high)});
    left.erase(left.begin() + high);
    left.erase(left.begin() + low);
    left.push_back(next++);
  }
  if (plan.path.empty()) plan.path = {{0}};
  for (const auto& [name, label] : network.numbers) {
    if (schedule.pieces[label] == network.sizes[label]) continue;
    plan.sliced_labels.push_back(name);
    plan.slice_extents.push_back(schedule.pieces[label]);
  }
  return plan;
}

}  // namespace

void check(std::string_view name, const SearchOptions& options) {
  if (options.seconds && (*options.seconds < 0 || !std::isfinite(*options.seconds))) {
    fail<ValueError>("{}: cannot search for {} seconds", name, *options.seconds);
  }
  if (options.memory_limit && *options.memory_limit < 1) {
    fail<ValueError>("{}: a memory limit of {} elements is not positive", name,
                     *options.memory_limit);
  }
}

Schedule schedule_of(const Network& network, const Plan& plan) {
  Schedule schedule{.pieces = network.sizes};
  std::vector<int> left = all_inputs(network);
  for (std::vector<int> positions : plan.path) {
    std::ranges::sort(positions, std::greater());
    if (positions.empty() || positions.back() < 0 || positions.front() >= std::ssize(left) ||
        std::ranges::adjacent_find(positions) != positions.end()) {
      fail<ValueError>("einsum: the plan's step {} does not fit the {} operands that are left",
                       fmt::format("({})", fmt::join(positions, ", ")), left.size());
    }
    int product = -1;
    for (const int position : positions) {
      const int node = left[position];
      left.erase(left.begin() + position);
      if (product >= 0) schedule.steps.push_back({node, product});
      product = product < 0 ? node : network.leaves() + static_cast<int>(schedule.steps.size()) - 1;
    }
    left.push_back(product);
  }
  if (left.size() != 1)
    fail<ValueError>("einsum: the plan leaves {} operands, not one", left.size());

  if (plan.sliced_labels.size() != plan.slice_extents.size() ||
      std::ranges::any_of(plan.slice_extents, [](std::int64_t extent) { return extent < 1; })) {
    fail<ValueError>("einsum: the plan needs a positive extent for each sliced label");
  }
  for (std::size_t i = 0; i < plan.sliced_labels.size(); ++i) {
    const auto found = network.numbers.find(plan.sliced_labels[i]);
    if (found == network.numbers.end()) continue;
    schedule.pieces[found->second] = std::min(plan.slice_extents[i], network.sizes[found->second]);
  }
  return schedule;
}

}  // namespace ein

Plan einsum_path(const std::vector<Labels>& inputs, const Labels& output,
                 const std::map<std::int64_t, std::int64_t>& sizes, const SearchOptions& options) {
  constexpr std::string_view kName = "einsum_path";
  ein::check(kName, options);
  const ein::Network network(kName, inputs, output, sizes);
  ein::Schedule schedule{ein::search(network, options), network.sizes};
  if (options.memory_limit)
    fit(kName, network, schedule, static_cast<double>(*options.memory_limit), true);
  return ein::plan_of(network, schedule);
}

std::string to_string(const Plan& plan) {
  std::string steps;
  for (const std::vector<int>& step : plan.path)
    steps += fmt::format(" ({})", fmt::join(step, ", "));
  std::string slices;
  for (std::size_t i = 0; i < std::min(plan.sliced_labels.size(), plan.slice_extents.size()); ++i) {
    slices += text(", label {} by {}", plan.sliced_labels[i], plan.slice_extents[i]);
  }
  return text(
      "multiplications:      10^{:.2f}\nlargest intermediate: {:.6g} elements\n"
      "most held at once:    {:.6g} elements\nslices:               {:.6g}{}\npath:                "
      "{}",
      plan.log10_flops, plan.largest_intermediate, plan.peak_elements, plan.slices, slices, steps);
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) { return out << to_string(plan); }

}  // namespace plait

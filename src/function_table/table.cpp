#include <algorithm>
#include <iterator>

#include "base/fail.h"
#include "function_table/families.h"

namespace plait::detail {

std::int64_t Parameter::position_of(std::string_view choice) const {
  const auto found = std::ranges::find(choices, choice);
  if (found != choices.end()) return found - choices.begin();
  std::string known;
  for (const std::string_view each : choices) known += text(" '{}'", each);
  fail<ValueError>("{}: '{}' is not one of{}", name, choice, known);
}

std::span<const Function> function_table() {
  using namespace plait::rows;
  static const std::vector<Function> table = [] {
    std::vector<Function> all;
    for (const auto rows : {elementwise_rows, activation_rows, special_rows, reduction_rows,
                            cumulative_rows, statistics_rows, sorting_rows, product_rows})
      std::ranges::move(rows(), std::back_inserter(all));
    return all;
  }();
  return table;
}

const Function* find_function(std::string_view name) {
  const std::span table = function_table();
  const auto found = std::ranges::find(table, name, &Function::name);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace plait::detail

#include <algorithm>
#include <array>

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

std::span<const Family> function_table() {
  using namespace plait::rows;
  static const auto table = std::to_array<Family>({
      {"elementwise", elementwise_rows()},
      {"activation", activation_rows()},
      {"special", special_rows()},
      {"reduction", reduction_rows()},
      {"cumulative", cumulative_rows()},
      {"statistics", statistics_rows()},
      {"sorting", sorting_rows()},
      {"products", product_rows()},
  });
  return table;
}

const Function* find_function(std::string_view name) {
  for (const Family& family : function_table()) {
    const auto found = std::ranges::find(family.functions, name, &Function::name);
    if (found != family.functions.end()) return &*found;
  }
  return nullptr;
}

}  // namespace plait::detail

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "plait/plan.h"

namespace plait {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

/// The library would round a fraction, and wrap a number that is too large.
template <class Integer>
std::vector<Integer> integers(const Json& list, std::string_view key) {
  if (!list.is_array())
    fail<ParseError>("plan: '{}' has a {} where a list should be", key, list.type_name());
  std::vector<Integer> values;
  for (const Json& item : list) {
    if (!item.is_number_unsigned() ||
        std::cmp_greater(item.get<std::uint64_t>(), std::numeric_limits<Integer>::max())) {
      fail<ParseError>("plan: '{}' may hold only whole numbers from 0 to {}", key,
                       std::numeric_limits<Integer>::max());
    }
    values.push_back(item.get<Integer>());
  }
  return values;
}

}  // namespace

std::string Plan::to_json() const {
  const auto finite = [](double figure) {
    return std::min(figure, std::numeric_limits<double>::max());
  };
  return Json{{"version", kVersion},
              {"path", path},
              {"sliced_labels", sliced_labels},
              {"slice_extents", slice_extents},
              {"log10_flops", finite(log10_flops)},
              {"largest_intermediate", finite(largest_intermediate)},
              {"peak_elements", finite(peak_elements)},
              {"slices", finite(slices)}}
      .dump();
}

Plan Plan::from_json(std::string_view json) try {
  const Json all = Json::parse(json);
  if (!all.is_object() || !all.contains("path") || !all["path"].is_array()) {
    fail<ParseError>("plan: the JSON is not an object with a list named 'path'");
  }
  const auto number = [&](const char* key, double absent) {
    if (all.contains(key) && !all[key].is_number())
      fail<ParseError>("plan: '{}' must be a number, not {}", key, all[key].type_name());
    return all.value(key, absent);
  };
  if (const double version = number("version", kVersion); version != kVersion)
    fail<ParseError>("plan: version {} is not known", version);
  const auto optional_list = [&](const char* key) {
    return all.contains(key) ? integers<std::int64_t>(all[key], key) : Labels();
  };
  Plan plan{.sliced_labels = optional_list("sliced_labels"),
            .slice_extents = optional_list("slice_extents"),
            .log10_flops = number("log10_flops", 0),
            .largest_intermediate = number("largest_intermediate", 0),
            .peak_elements = number("peak_elements", 0),
            .slices = number("slices", 1)};
  for (const Json& step : all["path"]) plan.path.push_back(integers<int>(step, "path"));
  return plan;
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  fail<ParseError>("plan: {}", reason.substr(reason.find("] ") + 2));
}

}  // namespace plait

#include "inspection/wording.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/ascii.h"
#include "base/fail.h"

namespace plait::inspection {

std::string with_prefix(double value, std::string_view unit) {
  static constexpr std::array kPrefixes{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 3;
  for (; value > 0 && value < 0.9995 && prefix > 0; --prefix) value *= 1000;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  std::string out = text("{:.3g} {}{}", value, kPrefixes[prefix], unit);
  if (out.back() == ' ') out.pop_back();
  return out;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shortened(const std::string& names, std::size_t most) {
  constexpr std::string_view kMore = ", ...";
  if (names.size() <= most) return names;
  return names.substr(0, names.rfind(',', most - kMore.size())).append(kMore);
}

Place starred(Place place) {
  std::string label;
  for (const auto part : std::views::split(place.label, '.')) {
    const bool is_number = !part.empty() && std::ranges::all_of(part, is_digit);
    label += (is_number ? "*" : std::string(part.begin(), part.end())) + '.';
  }
  if (!label.empty()) label.pop_back();
  place.label = std::move(label);
  return place;
}

}  // namespace plait::inspection

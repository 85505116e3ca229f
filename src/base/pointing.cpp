#include "base/pointing.h"

#include <algorithm>

#include "base/fail.h"

namespace plait {
namespace {

std::size_t width_of(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string point_at(std::string_view source, std::string_view place, std::string_view message) {
  const auto at = static_cast<std::size_t>(place.data() - source.data());
  const std::size_t start = source.substr(0, at).rfind('\n') + 1;
  std::string line(source.substr(start, source.find('\n', at) - start));
  std::ranges::replace(line, '\t', ' ');
  const std::size_t carets = std::max<std::size_t>(width_of(place.substr(0, place.find('\n'))), 1);
  return text("{}\n  {}\n  {}{}", message, line,
              std::string(width_of(source.substr(start, at - start)), ' '),
              std::string(carets, '^'));
}

}  // namespace plait

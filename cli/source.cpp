#include "source.h"

#include <filesystem>

namespace plait::cli {

Source open_source(const std::string& given, const Reading& reading, std::optional<Device> device) {
  const auto open = [&](const std::string& path) {
    return TensorFile(path, {reading.dtype, device}, reading.table);
  };
  // Both paths and names may have colons, so the path is the longest start that is a file.
  std::error_code ignored;
  if (std::filesystem::exists(given, ignored)) return {open(given)};
  for (std::size_t end = given.size(); end-- > 0;) {
    if (given[end] == ':' && std::filesystem::exists(given.substr(0, end), ignored))
      return {open(given.substr(0, end)), given.substr(end + 1)};
  }
  return {open(given)};
}

}  // namespace plait::cli

#include "backend/rocm/libraries.h"

#include <vector>

#include "base/environment.h"
#include "base/fail.h"

namespace plait::rocm {

SharedLibrary open_library(const std::string& name, std::initializer_list<int> majors) {
  std::vector<std::string> folders{""};
  if (const auto root = environment("ROCM_PATH")) folders.push_back(*root + "/lib/");
  folders.emplace_back("/opt/rocm/lib/");

  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (const int major : majors) {
      const std::string file = text("{}lib{}.so.{}", folder, name, major);
      // Two runtimes in one process would know neither each other's memory nor streams.
      candidates.insert(
          folder.empty() && SharedLibrary::is_loaded(file) ? candidates.begin() : candidates.end(),
          file);
    }
  }
  return {text("ROCm's lib{}", name), candidates};
}

}  // namespace plait::rocm

#include "backend/cuda/toolkit.h"

#include <algorithm>
#include <iterator>

#include "base/environment.h"
#include "base/fail.h"

namespace plait::cuda {

std::vector<std::filesystem::path> toolkit_folders() {
  std::vector<std::filesystem::path> folders;
  std::error_code absent;
  for (const auto& package : std::filesystem::directory_iterator(in_packages("nvidia"), absent))
    folders.push_back(package.path() / "lib");
  std::ranges::copy(environment_folders(), std::back_inserter(folders));
  folders.emplace_back();
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto root = environment(variable)) folders.emplace_back(*root + "/lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

SharedLibrary open_toolkit_library(const std::string& name, int newest, int lag) {
  const std::vector<std::filesystem::path> folders = toolkit_folders();
  std::vector<std::string> candidates;
  for (int major = newest; major >= kOldestMajor; --major) {
    for (const std::filesystem::path& folder : folders)
      candidates.push_back(folder / text("lib{}.so.{}", name, major - lag));
  }
  return {text("the CUDA toolkit's {}", name), candidates};
}

}  // namespace plait::cuda

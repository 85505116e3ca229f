#include "backend/cuda/toolkit.h"

#include <filesystem>
#include <vector>

#include "base/environment.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

constexpr int kOldestMajor = 12;

std::vector<std::string> wheel_folders() {
  const auto packages = packages_folder() / "nvidia";
  std::vector<std::string> folders;
  std::error_code absent;
  for (const auto& package : std::filesystem::directory_iterator(packages, absent)) {
    folders.push_back(package.path() / "lib/");
  }
  return folders;
}

}  // namespace

SharedLibrary open_toolkit_library(const std::string& name, int newest, int lag) {
  std::vector<std::string> folders = wheel_folders();
  folders.emplace_back("");
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto root = environment(variable)) folders.push_back(*root + "/lib64/");
  }
  folders.emplace_back("/usr/local/cuda/lib64/");

  if (newest < kOldestMajor)
    fail<DeviceError>("the NVIDIA driver is older than CUDA {}", kOldestMajor);
  std::vector<std::string> candidates;
  for (int major = newest; major >= kOldestMajor; --major) {
    for (const std::string& folder : folders)
      candidates.push_back(text("{}lib{}.so.{}", folder, name, major - lag));
  }
  return {text("the CUDA toolkit's {}", name), candidates};
}

}  // namespace plait::cuda

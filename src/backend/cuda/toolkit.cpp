#include "backend/cuda/toolkit.h"

#include <vector>

#include "base/environment.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

constexpr int kOldestMajor = 12;

}  // namespace

SharedLibrary open_toolkit_library(const std::string& name, int newest) {
  std::vector<std::string> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto root = environment(variable)) folders.push_back(*root + "/lib64/");
  }
  folders.emplace_back("/usr/local/cuda/lib64/");

  if (newest < kOldestMajor)
    fail<DeviceError>("the NVIDIA driver is older than CUDA {}", kOldestMajor);
  std::vector<std::string> candidates;
  for (int major = newest; major >= kOldestMajor; --major) {
    for (const std::string& folder : folders)
      candidates.push_back(text("{}lib{}.so.{}", folder, name, major));
  }
  return {text("the CUDA toolkit's {}", name), candidates};
}

}  // namespace plait::cuda

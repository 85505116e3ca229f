// Finding NVIDIA's libraries, of which a machine may have several versions.
#pragma once

#include <compare>
#include <filesystem>
#include <string>
#include <vector>

#include "os/shared_library.h"

namespace plait::cuda {

inline constexpr int kOldestMajor = 12;

struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version&) const = default;
};

/// Those of NVIDIA's wheels and of the environment; an empty one, which stands for the loader's
/// path; and a toolkit's.
std::vector<std::filesystem::path> toolkit_folders();

/// Opens `lib<name>.so` of the newest major version of CUDA up to `newest`. Its own version may
/// `lag` behind that. Throws DeviceError.
SharedLibrary open_toolkit_library(const std::string& name, int newest, int lag = 0);

}  // namespace plait::cuda

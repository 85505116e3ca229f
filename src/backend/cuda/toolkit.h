#pragma once

#include <string>

#include "base/shared_library.h"

namespace plait::cuda {

/// Opens `lib<name>.so` from NVIDIA's wheels, the loader's path or a toolkit's folder, in the
/// newest major version up to `newest`. Its own version may `lag` behind the toolkit's. Throws
/// DeviceError.
SharedLibrary open_toolkit_library(const std::string& name, int newest, int lag = 0);

}  // namespace plait::cuda

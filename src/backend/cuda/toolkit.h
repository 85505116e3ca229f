#pragma once

#include <string>

#include "base/shared_library.h"

// Declares a member that holds a library's function, for a struct with a member `library`. The name
// is expanded first, since NVIDIA's headers rename functions to their current versions.
#define PLAIT_QUOTED(name) #name
#define PLAIT_FUNCTION(member, name) \
  decltype(name)* const member = library.function<decltype(name)>(PLAIT_QUOTED(name))

namespace plait::cuda {

/// Opens `lib<name>.so` from NVIDIA's wheels, the loader's path or a toolkit's folder, in the
/// newest major version up to `newest`. Throws DeviceError.
SharedLibrary open_toolkit_library(const std::string& name, int newest);

}  // namespace plait::cuda

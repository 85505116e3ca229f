#pragma once

#include <initializer_list>
#include <string>

#include "backend/rocm/hip.h"
#include "os/shared_library.h"

// As PLAIT_FUNCTION, for what hip.h declares.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define PLAIT_HIP_FUNCTION(member, name) \
  decltype(hip::name)* member = library.function<decltype(hip::name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)

namespace plait::rocm {

/// Opens `lib<name>.so`, in one of these major versions: one that the process has loaded already,
/// else from the loader's path, ROCM_PATH or /opt/rocm. Throws DeviceError.
SharedLibrary open_library(const std::string& name, std::initializer_list<int> majors);

}  // namespace plait::rocm

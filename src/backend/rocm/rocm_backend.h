#pragma once

#include <memory>
#include <string_view>

#include "kernel/backend.h"

namespace plait::rocm {

inline constexpr std::string_view kCaveat =
    "this backend compiles but has not been run on hardware, so it is used only when named";

/// Throws DeviceError, with the reason, if there is none that can be used.
int count_devices();

std::unique_ptr<kernel::Backend> make_backend(int index);

}  // namespace plait::rocm

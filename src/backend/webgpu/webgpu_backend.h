#pragma once

#include <memory>

#include "kernel/backend.h"

namespace plait::webgpu {

/// Throws DeviceError, with the reason, if there is none.
int count_devices();

/// The device is started only once it is first given work or asked for memory.
std::unique_ptr<kernel::Backend> make_backend(int index);

}  // namespace plait::webgpu

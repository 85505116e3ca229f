// Running a shader of your own on plait's tensors. On Vulkan, what `native_pointer` gives and what
// `borrow` takes is a buffer device address. All of these throw DeviceError for any other backend.
#pragma once

#include <functional>

#include "plait/detail/vulkan_handles.h"
#include "plait/device.h"

namespace plait::vulkan {

Handles handles(Device device);

/// Where an address from `native_pointer` or `mutable_native_pointer` lies. Throws ValueError if it
/// is not in plait's own memory.
BufferPlace buffer_at(Device device, const void* address);

/// Calls `submit` with the queue to itself. What it submits there sees all of plait's earlier work,
/// and plait's later work sees it, with no barriers of its own. It must not call plait.
void use_queue(Device device, const std::function<void()>& submit);

}  // namespace plait::vulkan

#pragma once

#include <atomic>
#include <string_view>

#include "backend/webgpu/adapters.h"
#include "base/immortal.h"

namespace plait::webgpu {

/// A device with exactly the given capabilities.
class LogicalDevice : Pinned {
 public:
  explicit LogicalDevice(const Capabilities& offered);

  /// wgpu-native reports an error from within the call that meets it. This throws the first that
  /// this thread has met since it last looked, as OutOfMemoryError or DeviceError.
  void check(std::string_view doing) const;

  template <class Handle, class Descriptor>
  Owned<Handle> make(Handle (*create)(WGPUDevice, const Descriptor*), void (*release)(Handle),
                     const Descriptor& descriptor, std::string_view doing) const {
    Owned<Handle> made(create(handle.get(), &descriptor), release);
    check(doing);
    return made;
  }

  Owned<WGPUBuffer> make_buffer(std::int64_t bytes, WGPUBufferUsage usage) const;

  const Api& api = Api::get();
  const Capabilities& capabilities;
  std::atomic<bool> is_lost = false;
  Owned<WGPUDevice> handle;
  Owned<WGPUQueue> queue;
};

}  // namespace plait::webgpu

// WebGPU devices that offer less than the real one does.
#pragma once

#include <plait/device.h>

#include "backend/webgpu/adapters.h"

namespace plait::test {

/// WebGPU's default limits, and no feature that is only for speed.
inline void lower_to_defaults(webgpu::Capabilities& offered) {
  offered.limits.warp = 32;
  offered.limits.max_threads = 256;
  offered.limits.shared_bytes = 16384;
  offered.limits.has_shuffles = false;
  offered.max_buffers = 8;
  offered.max_buffer_bytes = 128 << 20;
  offered.max_blocks = 65535;
  offered.push_bytes = 0;
}

/// Another device on the same GPU as webgpu:0, with only what the standard promises.
inline Device standard_webgpu_device() {
  static const Device standard = [] {
    auto& all = webgpu::usable_adapters();
    webgpu::Capabilities& offered = all.emplace_back(all.front());
    lower_to_defaults(offered);
    offered.limits.index_dtype = int32;
    offered.has_float64 = false;
    return Device("webgpu:" + std::to_string(all.size() - 1));
  }();
  return standard;
}

}  // namespace plait::test

// What each WebGPU adapter offers.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "backend/gpu/limits.h"
#include "backend/webgpu/api.h"

namespace plait::webgpu {

/// The device is asked for this much and no more, so wgpu holds plait to it. Tests lower it.
struct Capabilities {
  WGPUAdapter adapter = nullptr;
  std::string name;
  bool is_discrete = false;
  gpu::Limits limits;
  bool has_float64 = false;
  int max_buffers = 0;  // Storage buffers, for one kernel.
  std::int64_t max_buffer_bytes = 0;
  std::int64_t max_blocks = 0;  // Along an axis of a dispatch.
  int push_bytes = 0;

  bool has_int64() const { return limits.index_dtype == int64; }
};

/// Discrete GPUs first, and software ones last. Throws DeviceError if there is none.
std::deque<Capabilities>& usable_adapters();

}  // namespace plait::webgpu

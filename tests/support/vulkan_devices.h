// Vulkan devices that offer less than the real one does.
#pragma once

#include <plait/device.h>

#include "backend/vulkan/capabilities.h"

namespace plait::test {

/// The limits that the specification guarantees, and no feature that is only for speed.
inline void lower_to_minimums(vulkan::Capabilities& offered) {
  offered.limits.max_threads = 128;
  offered.limits.shared_bytes = 16384;
  offered.limits.units.float16 = offered.limits.units.bfloat16 = {};
  offered.max_blocks = 65535;
  offered.push_bytes = 128;
  offered.max_allocation = 1 << 30;
  offered.tensor_memory = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  offered.has_narrow_storage = false;
}

/// Another device on the same GPU as vulkan:0, with capabilities that `change` has lowered.
template <class Change>
Device twin_device(const Change& change) {
  auto& all = vulkan::usable_devices();
  change(all.emplace_back(all.front()));
  return "vulkan:" + std::to_string(all.size() - 1);
}

}  // namespace plait::test

// WebGPU has no pointers, so plait makes up addresses: a buffer's number, from one, in the high
// word, and an offset in the low one.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/gpu/arguments.h"

namespace plait::webgpu {

inline kernel::Memory address_of(std::uint32_t buffer) {
  return std::bit_cast<kernel::Memory>(std::uint64_t{buffer} << 32U);
}
inline std::uint32_t buffer_of(const void* address) {
  return std::bit_cast<std::uint64_t>(address) >> 32U;
}
inline std::uint32_t offset_of(const void* address) {
  return std::bit_cast<std::uint64_t>(address);
}

struct Binding {
  std::uint32_t buffer;
  bool writes;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;  // Zero for all of it.
};

/// The buffers of a launch, in the order in which they first appear. Each is bound once, since
/// WebGPU lets no other binding overlap one that is written.
inline std::vector<Binding> bindings_of(std::span<const gpu::Touch> touches) {
  std::vector<Binding> bindings;
  for (const auto [memory, writes] : touches) {
    if (memory == nullptr) continue;
    const auto same = std::ranges::find(bindings, buffer_of(memory), &Binding::buffer);
    if (same == bindings.end()) {
      bindings.push_back({buffer_of(memory), writes});
    } else {
      same->writes |= writes;
    }
  }
  return bindings;
}

/// The binding that holds the address, or -1.
inline int binding_of(const void* address, std::span<const Binding> bindings) {
  const auto found = std::ranges::find(bindings, buffer_of(address), &Binding::buffer);
  return found == bindings.end() ? -1 : static_cast<int>(found - bindings.begin());
}

}  // namespace plait::webgpu

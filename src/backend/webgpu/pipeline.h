#pragma once

#include <span>
#include <string_view>

#include "backend/webgpu/addresses.h"
#include "backend/webgpu/logical_device.h"

namespace plait::webgpu {

/// What comes before a kernel's own arguments.
struct Preamble {
  std::uint32_t first_block;
  std::uint32_t zero = 0;  // One that no compiler can know.
};

/// Arguments go as push constants if they fit, and otherwise in a uniform buffer of this size,
/// which is the least that any device binds, after the storage buffers.
inline constexpr std::int64_t kMaxArgumentBytes = 16384;

/// With the preamble, and rounded up as WGSL may round a structure.
std::int64_t passed_bytes(std::size_t argument_bytes);
bool are_pushed(std::size_t argument_bytes, const Capabilities& capabilities);

/// A compiled shader, whose buffers are in group 0.
struct Pipeline {
  /// A shader with no arguments has no preamble either.
  Pipeline(const LogicalDevice& device, std::string_view wgsl, std::span<const Binding> bindings,
           std::size_t argument_bytes);

  Owned<WGPUBindGroupLayout> group_layout;
  Owned<WGPUComputePipeline> handle;
};

}  // namespace plait::webgpu

// What the WebGPU backend offers beyond kernels. This header needs none of WebGPU's.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/immortal.h"

namespace plait::webgpu {

/// A tensor as a user's shader sees it. It begins where its buffer does.
struct Region {
  const void* address;
  std::int64_t bytes;
  bool is_written;
};

class Native : Pinned {
 public:
  /// Whether the address is one that this backend has made up, for a buffer that is alive.
  virtual bool owns(const void* address) = 0;

  /// Throws ValueError if wgpu refuses the shader, or these regions for it. Calls take turns with
  /// those to `Backend::run`.
  virtual void run_shader(std::string_view wgsl, std::span<const Region> regions,
                          std::array<std::int64_t, 3> workgroups) = 0;

 protected:
  Native() = default;
  ~Native() = default;
};

}  // namespace plait::webgpu

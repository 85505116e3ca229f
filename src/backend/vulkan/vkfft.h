// VkFFT plans transforms and writes their shaders, but never meets the device. It talks to a
// stand-in for Vulkan and glslang, which takes down what it asks for. So its passes get plait's
// memory, barriers, limits and disk cache, and a plan has no descriptors to change while in use.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backend/gpu/limits.h"
#include "kernel/fourier.h"

namespace plait::vulkan {

/// What VkFFT would have a device do for one transform. Arrays are known by their numbers.
struct Script {
  static constexpr int kSource = 0;
  static constexpr int kResult = 1;

  struct Pass {
    std::string shader;
    std::array<std::int64_t, 3> grid;
    std::vector<int> arrays;  // By binding. The second is written, and the others read.
  };

  struct Upload {
    int array;
    std::vector<std::byte> bytes;
  };

  std::vector<std::int64_t> array_bytes;
  std::vector<std::variant<Upload, Pass>> setup;  // Fills the tables, once.
  std::vector<Pass> passes;
};

/// Whether this build has VkFFT.
bool has_vkfft();

/// Nothing if VkFFT refuses the transform, or is known to get it wrong.
std::optional<Script> ask_vkfft(const kernel::Fourier& fourier, const gpu::Limits& limits);

}  // namespace plait::vulkan

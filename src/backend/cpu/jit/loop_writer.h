#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/jit/loop.h"

namespace plait::cpu::jit {

/// Code that runs at the start of any page.
struct Assembly {
  std::vector<std::uint8_t> bytes;
  std::vector<std::size_t> entries;  // Where each loop's Function begins.
};

/// `vector_bytes` is 32 for AVX2, and 64 for AVX-512.
Assembly write_loops(std::span<const Loop> loops, int vector_bytes);

}  // namespace plait::cpu::jit

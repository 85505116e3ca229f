// What a driver is handed: a loaded kernel, and one launch of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backend/gpu/dialect.h"
#include "base/immortal.h"

namespace plait::gpu {

/// A kernel that a driver has loaded.
class Module : Pinned {
 public:
  Module() = default;
  virtual ~Module() = default;
};

struct Compiled {
  std::string binary;  // What `load` takes, in a later run. Empty if there is nothing to keep.
  std::unique_ptr<Module> module;
};

struct Launch {
  std::int64_t blocks;  // Below 2^31.
  int threads;
  double operations;  // Roughly, for a driver that must bound the work that it hands over at once.
  std::span<const std::byte> arguments;
  std::span<const Touch> touches;
  int dynamic_bytes = 0;  // Of shared memory. See `MatrixUnits::shared_bytes`.

  double operations_of(std::int64_t some_blocks) const {
    return operations * static_cast<double>(some_blocks) / static_cast<double>(blocks);
  }
};

}  // namespace plait::gpu

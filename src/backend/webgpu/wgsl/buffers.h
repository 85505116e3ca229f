// A WGSL buffer is an array of one type, where the emitter's C reads and writes words of any width.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "backend/webgpu/addresses.h"

namespace plait::webgpu::wgsl {

/// Learns how a kernel uses each buffer, and then gives it the type that serves all those uses.
class Buffers {
 public:
  explicit Buffers(std::span<const Binding> bindings);

  /// The name of a function that does what `load_<word>`, `store_<word>` or `atomic_max` does, at a
  /// byte offset into the binding. Those of binding -1 are never called with effect.
  std::string accessor(std::string_view function, int binding);

  /// Of the buffers, and of the functions that have been asked for.
  std::string declarations() const;

 private:
  struct Buffer {
    bool is_written;
    std::set<std::string, std::less<>> functions;
  };

  std::vector<Buffer> buffers_;  // The first is binding -1.
};

}  // namespace plait::webgpu::wgsl

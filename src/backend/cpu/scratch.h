#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/arithmetic.h"

namespace plait::cpu {

/// Working memory that only grows, so that reusing it costs no page faults.
class Scratch {
 public:
  /// Room for `count` values, aligned to a cache line. Earlier contents may be lost.
  template <class T = std::byte>
  T* reserve(std::int64_t count) {
    const auto lines = static_cast<std::size_t>(ceil_div(count * sizeof(T), sizeof(Line)));
    if (lines > lines_.size()) lines_ = std::vector<Line>(lines);
    return reinterpret_cast<T*>(lines_.data());
  }

 private:
  struct alignas(64) Line {};
  std::vector<Line> lines_;
};

}  // namespace plait::cpu

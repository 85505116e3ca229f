#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/prefetcher.h"
#include "backend/cpu/simd/simd.h"

namespace plait::cpu {

/// Writes tiles past the cache, which spares reading the lines that they overwrite. A line that two
/// tiles share is held back until it is whole, since writing part of one would fetch it.
class alignas(kLine) StreamWriter {
 public:
  /// Bytes written between two steps of the prefetcher, so that reads and writes overlap.
  static constexpr std::int64_t kChunk = 1024;

  void write(std::byte* to, const std::byte* from, std::int64_t bytes, Prefetcher& prefetcher) {
    if (to != next_) flush();
    next_ = to + bytes;
    const std::int64_t head = std::min(bytes, -reinterpret_cast<std::intptr_t>(to) & (kLine - 1));
    if (held_ > 0) {
      std::memcpy(&line_[held_], from, head);
      held_ += head;
      if (held_ < kLine) return;
      stream_(to + head - kLine, line_.data(), 1);
    } else if (head > 0) {
      std::memcpy(to, from, head);
    }
    held_ = (bytes - head) % kLine;
    const std::int64_t end = bytes - held_;
    for (std::int64_t at = head; at < end; at += kChunk) {
      prefetcher.step();
      stream_(to + at, from + at, std::min(kChunk, end - at) / kLine);
    }
    if (held_ > 0) std::memcpy(line_.data(), from + end, held_);
  }

  void flush() {
    if (held_ > 0) std::memcpy(next_ - held_, line_.data(), held_);
    held_ = 0;
  }

 private:
  StreamLines stream_ = find_stream_lines();
  std::byte* next_ = nullptr;
  std::int64_t held_ = 0;
  std::array<std::byte, kLine> line_{};
};

}  // namespace plait::cpu

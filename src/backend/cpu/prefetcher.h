#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "backend/cpu/simd/simd.h"
#include "base/arithmetic.h"

namespace plait::cpu {

/// Takes the lines from any other core that has them. The memory need not exist.
inline void prefetch_for_writing(const std::byte* start, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kLine) {
#if defined(__x86_64__)
    // For the baseline, the builtin would prefetch for reading. Processors without this ignore it.
    asm volatile("prefetchw (%0)" : : "r"(start + at));
#else
    __builtin_prefetch(start + at, 1);
#endif
  }
}

/// Fetches the next tile's inputs a few lines at a time, between the steps that work on this one.
/// The processor's own prefetcher runs only while a step loads, which leaves memory idle for the
/// rest of a long program.
class Prefetcher {
 public:
  /// `steps` is how many calls of `step` there are to a tile.
  void reset(std::int64_t steps) {
    steps_ = steps;
    first_ = last_ = 0;
    pending_ = 0;
  }

  /// The memory need not exist.
  void expect(const std::byte* start, std::int64_t bytes) {
    if (last_ - first_ == runs_.size()) return;
    const std::int64_t lines = ceil_div(bytes, kLine);
    runs_[last_++ % runs_.size()] = {start, lines};
    pending_ += lines;
    lines_per_step_ = ceil_div(pending_, steps_);
  }

  void step() {
    for (std::int64_t left = std::min(lines_per_step_, pending_); left > 0;) {
      Run& run = runs_[first_ % runs_.size()];
      const std::int64_t lines = std::min(left, run.lines);
      for (std::int64_t i = 0; i < lines; ++i) __builtin_prefetch(run.next + i * kLine, 0, 2);
      run = {run.next + lines * kLine, run.lines - lines};
      left -= lines;
      pending_ -= lines;
      if (run.lines == 0) ++first_;
    }
  }

 private:
  struct Run {
    const std::byte* next;
    std::int64_t lines;
  };

  std::array<Run, 1024> runs_{};  // A ring.
  std::size_t first_ = 0;
  std::size_t last_ = 0;
  std::int64_t pending_ = 0;
  std::int64_t steps_ = 1;
  std::int64_t lines_per_step_ = 0;
};

}  // namespace plait::cpu

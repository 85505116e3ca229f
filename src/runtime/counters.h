#pragma once

#include <atomic>
#include <cstdint>

namespace plait::runtime {

/// The live figures behind `stats()`.
struct Counters {
  std::atomic<std::int64_t> kernels_launched = 0;
  std::atomic<std::int64_t> plans_made = 0;
  std::atomic<std::int64_t> plans_replayed = 0;
  std::atomic<std::int64_t> host_transfers = 0;
  std::atomic<std::int64_t> bytes_written = 0;
  std::atomic<std::int64_t> bytes_in_use = 0;
  std::atomic<std::int64_t> peak_bytes = 0;

  void count_allocation(std::int64_t bytes);
};

Counters& counters();

}  // namespace plait::runtime

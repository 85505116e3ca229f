#pragma once

#include <cstdint>

namespace plait {

/// What plait has done since the process began or `reset_stats` was called, on all devices.
struct Stats {
  std::int64_t kernels_launched = 0;  ///< A kernel counts once, however a device divides it up.
  std::int64_t kernels_compiled = 0;  ///< Misses of the in-memory kernel cache, on the CPU too.
  std::int64_t host_transfers = 0;    ///< Copies of tensor data between the host and a GPU.
  std::int64_t bytes_written = 0;     ///< By kernels, into tensors.
  std::int64_t bytes_in_use = 0;      ///< Held now. Memory kept for reuse is not counted.
  std::int64_t peak_bytes = 0;        ///< The most that `bytes_in_use` has been.
  std::int64_t plans_made = 0;        ///< Misses of the plan cache. A steady loop has none.
  std::int64_t plans_replayed = 0;    ///< Those that a GPU ran from a recording, in one launch.
};

Stats stats();

/// Sets the counts to zero, and the peak to what is in use.
void reset_stats();

}  // namespace plait

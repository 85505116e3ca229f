#include "runtime/counters.h"

#include "kernel/kernel_cache.h"
#include "plait/stats.h"

namespace plait {

void runtime::Counters::count_allocation(std::int64_t bytes) {
  const std::int64_t now = bytes_in_use += bytes;
  std::int64_t peak = peak_bytes;
  while (now > peak && !peak_bytes.compare_exchange_weak(peak, now)) {
  }
}

runtime::Counters& runtime::counters() {
  static Counters all;
  return all;
}

Stats stats() {
  const runtime::Counters& all = runtime::counters();
  return {.kernels_launched = all.kernels_launched,
          .kernels_compiled = kernel::kernels_compiled(),
          .host_transfers = all.host_transfers,
          .bytes_written = all.bytes_written,
          .bytes_in_use = all.bytes_in_use,
          .peak_bytes = all.peak_bytes,
          .plans_made = all.plans_made,
          .plans_replayed = all.plans_replayed};
}

void reset_stats() {
  runtime::Counters& all = runtime::counters();
  all.kernels_launched = 0;
  kernel::kernels_compiled() = 0;
  all.plans_made = 0;
  all.plans_replayed = 0;
  all.host_transfers = 0;
  all.bytes_written = 0;
  all.peak_bytes = all.bytes_in_use.load();
}

}  // namespace plait

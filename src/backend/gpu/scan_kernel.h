// One level of a scan. The axis is cut into chunks. A first launch finds each chunk's total, those
// are scanned in turn, and a second launch scans each chunk onward from the total before it.
#pragma once

#include "backend/gpu/arguments.h"
#include "kernel/kernel_cache.h"
#include "kernel/scan.h"

namespace plait::gpu {

class ScanKernel {
 public:
  ScanKernel(const kernel::Scan& scan, const Limits& limits);

  bool is_wide() const { return scan_.size() * scan_.parts() >= kNarrowIndexLimit; }
  std::int64_t blocks() const;
  int threads() const { return threads_; }
  std::int64_t chunks() const { return chunks_; }

  void add_to(kernel::Key& key) const;
  /// `totals` is an (outer, chunks, inner) array, and unused if there is one chunk.
  void collect(Arguments& arguments, kernel::Memory totals, bool only_totals) const;
  std::string emit(const Dialect& dialect, const Arguments& arguments) const;

 private:
  kernel::Scan scan_;
  bool by_blocks_;  // Whether a chunk is a block's, or one thread's.
  int threads_;
  std::int64_t chunk_;
  std::int64_t chunks_;
};

}  // namespace plait::gpu

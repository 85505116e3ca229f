// One level of a scan. The axis is cut into chunks. A first launch finds each chunk's total, those
// are scanned in turn, and a second launch scans each chunk onward from the total before it.
#pragma once

#include <optional>

#include "backend/gpu/limits.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

class ScanKernel {
 public:
  enum class Phase : std::uint8_t { totals, results };

  ScanKernel(const kernel::Scan& scan, const Limits& limits, kernel::Workspace workspace);

  /// What runs between the two phases. If there is one chunk, only the second is needed.
  std::optional<kernel::Scan> scan_of_totals() const;

  bool is_wide() const { return scan_.size() * scan_.parts() >= kNarrowIndexLimit; }
  int threads() const { return threads_; }
  std::int64_t blocks(Phase phase) const;
  double operations() const { return static_cast<double>(scan_.size()) * 2 * kOperationsPerAccess; }

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments, Phase phase) const;
  void write(Source& out) const;

 private:
  const kernel::Scan& scan_;
  bool by_blocks_;  // Whether a chunk is a block's, or one thread's.
  int threads_;
  std::int64_t chunk_;
  std::int64_t chunks_;
  kernel::Memory totals_ = nullptr;  // An (outer, chunks, inner) array.
};

}  // namespace plait::gpu

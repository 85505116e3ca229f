// A stable radix sort, for long rows. Each byte of the keys takes a pass, from the lowest: a launch
// counts each tile's digits, those counts are scanned, and a second launch moves the tile.
#pragma once

#include "backend/gpu/limits.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

class RadixKernel {
 public:
  enum class Phase : std::uint8_t { count, move };

  /// Whether the device can run it, and it is faster than merging.
  static bool suits(const kernel::Sort& sort, const Limits& limits);

  /// This is the kernel that counts.
  RadixKernel(const kernel::Sort& sort, const Limits& limits, kernel::Workspace workspace);
  /// The one that moves, with the same memory.
  RadixKernel mover() const;
  /// What runs between the two.
  kernel::Scan scan_of_counts() const;

  int passes() const { return sort_.key_bytes(); }

  bool is_wide() const { return size() >= kNarrowIndexLimit; }
  int threads() const;
  std::int64_t blocks(int /*pass*/) const { return sort_.rows * tiles_; }
  double operations() const { return static_cast<double>(size()) * 4 * kOperationsPerAccess; }

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments, int pass) const;
  void write(Source& out) const;

 private:
  std::int64_t size() const { return sort_.rows * sort_.length; }

  const kernel::Sort& sort_;
  const Limits& limits_;
  Phase phase_ = Phase::count;
  std::int64_t tiles_;     // Of a row.
  kernel::Memory counts_;  // A (rows, digits, tiles) array,
  kernel::Memory totals_;  // and its running sums along the tiles.
  kernel::Memory spare_values_ = nullptr;
  kernel::Memory spare_positions_ = nullptr;  // Between passes a position has 32 bits.
};

}  // namespace plait::gpu

// A scatter in three launches, so that the last of equal indices wins whatever the threads' order:
// clear the claims of the places named, claim each place for the highest `i`, and copy the winners.
#pragma once

#include "backend/gpu/limits.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

/// For `count` of a scatter's indices.
bool needs_wide_index(const kernel::Scatter& scatter, std::int64_t count);

/// The extents and strides that every kind of scatter takes.
void collect_layouts(Arguments& arguments, const kernel::Scatter& scatter);

class ScatterKernel {
 public:
  enum class Phase : std::uint8_t { clear, claim, copy };

  /// Claims have 32 bits, so one kernel takes this many indices, from `first` on.
  static constexpr std::int64_t kMaxCount = std::int64_t{1} << 31;
  ScatterKernel(const kernel::Scatter& scatter, std::int64_t first, const Limits& limits,
                kernel::Workspace workspace);

  bool is_wide() const { return wide_; }
  int threads() const { return limits_.usual_threads(); }
  bool has_claims() const { return scatter_.mode == kernel::Scatter::Mode::last_wins; }
  std::int64_t blocks(Phase phase) const;
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments, Phase phase) const;
  void write(Source& out) const;

 private:
  const kernel::Scatter& scatter_;
  const Limits& limits_;
  std::int64_t first_;
  std::int64_t count_;
  std::int64_t piece_;
  bool wide_;
  kernel::Memory claims_ = nullptr;  // Only those of places that are named get touched.
};

}  // namespace plait::gpu

// A scatter that adds, with no atomics, so that its bits repeat. The indices are sorted, and each
// thread sums the runs of equal ones in a short chunk, for one column. A run inside a chunk is
// complete, and goes to the target. The first and the last may go on in other chunks: their sums
// are the terms of a much smaller scatter, whose indices are in order already.
#pragma once

#include <optional>

#include "backend/gpu/limits.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

class ScatterAddKernel {
 public:
  /// The indices are sorted. `order` has the row of the values for each, unless it is null.
  ScatterAddKernel(const kernel::Scatter& scatter, kernel::Memory order, const Limits& limits,
                   kernel::Workspace workspace);

  /// What is left to add after this kernel, if anything.
  std::optional<kernel::Scatter> remainder() const;

  bool is_wide() const;
  int threads() const { return limits_.usual_threads(); }
  std::int64_t blocks() const;
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments) const;
  void write(Source& out) const;

 private:
  void write_end_of_run(Source& out) const;

  const kernel::Scatter& scatter_;
  kernel::Memory order_;
  const Limits& limits_;
  std::int64_t chunks_;
  std::int64_t width_;
  kernel::Memory left_indices_ = nullptr;  // Two for each chunk.
  kernel::Memory left_sums_ = nullptr;
};

}  // namespace plait::gpu

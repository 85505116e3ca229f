// A stable merge sort. The first pass sorts runs in shared memory with a bitonic network, and each
// later one merges pairs of runs into the other of two buffers.
#pragma once

#include "backend/gpu/limits.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

class SortKernel {
 public:
  SortKernel(const kernel::Sort& sort, const Limits& limits, kernel::Workspace workspace);

  int passes() const { return passes_; }

  bool is_wide() const { return size() >= kNarrowIndexLimit / 2; }
  int threads() const { return limits_.usual_threads(); }
  std::int64_t blocks(int pass) const;
  double operations() const { return static_cast<double>(size()) * 8 * kOperationsPerAccess; }

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments, int pass) const;
  void write(Source& out) const;

 private:
  struct Buffers {
    kernel::Memory values = nullptr;
    kernel::Memory indices = nullptr;
  };

  std::int64_t size() const { return sort_.rows * sort_.length; }

  const kernel::Sort& sort_;
  const Limits& limits_;
  std::int64_t first_width_;  // Of the runs that the first pass makes.
  int passes_;
  Buffers spare_;
};

}  // namespace plait::gpu

// A stable merge sort. The first pass sorts runs in shared memory with a bitonic network, and each
// later one merges pairs of runs into the other of two buffers.
#pragma once

#include "backend/gpu/arguments.h"
#include "kernel/kernel_cache.h"
#include "kernel/sort.h"

namespace plait::gpu {

class SortKernel {
 public:
  static constexpr int kThreads = 256;

  struct Buffers {
    kernel::Memory values = nullptr;
    kernel::Memory indices = nullptr;
  };

  explicit SortKernel(const kernel::Sort& sort);

  bool is_wide() const { return sort_.rows * sort_.length >= kNarrowIndexLimit / 2; }
  int passes() const { return passes_; }
  std::int64_t blocks(int pass) const;

  void add_to(kernel::Key& key) const;
  /// `spare` is as large as the results, and unused if there is one pass.
  void collect(Arguments& arguments, int pass, Buffers spare) const;
  std::string emit(const Dialect& dialect, const Arguments& arguments) const;

 private:
  const kernel::Sort& sort_;
  std::int64_t first_width_;  // Of the runs that the first pass makes.
  int passes_;
};

}  // namespace plait::gpu

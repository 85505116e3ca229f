// A scatter in three launches, so that the last of equal indices wins whatever the threads' order:
// clear the claims of the places named, claim each place for the highest `i`, and copy the winners.
#pragma once

#include <string>

#include "backend/gpu/arguments.h"
#include "kernel/kernel_cache.h"
#include "kernel/scatter.h"

namespace plait::gpu {

class ScatterKernel {
 public:
  static constexpr int kThreads = 256;
  static constexpr int kPhases = 3;

  explicit ScatterKernel(const kernel::Scatter& scatter);

  bool is_wide() const { return wide_; }

  /// Only the claims of places that are named get touched.
  std::int64_t claims_bytes() const;
  std::int64_t blocks(int phase) const;
  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments, int phase, kernel::Memory claims) const;
  std::string emit(const Dialect& dialect, const Arguments& arguments) const;

 private:
  const kernel::Scatter& scatter_;
  std::int64_t piece_;
  bool wide_;
};

}  // namespace plait::gpu

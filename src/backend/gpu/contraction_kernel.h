// A tiled product that reads and writes through any strides, for what no vendor's library takes.
#pragma once

#include <string>

#include "backend/gpu/arguments.h"
#include "kernel/contraction.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

class ContractionKernel {
 public:
  static constexpr int kThreads = 256;

  explicit ContractionKernel(const kernel::Contraction& product);

  bool is_wide() const { return wide_; }
  std::int64_t blocks() const;
  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments) const;
  std::string emit(const Dialect& dialect, const Arguments& arguments) const;

 private:
  const kernel::Contraction& product_;
  bool wide_;
  // Whether each operand is better read along k, or along its other group.
  bool a_along_k_;
  bool b_along_k_;
};

}  // namespace plait::gpu

#pragma once

#include <memory>

#include "backend/cuda/driver.h"
#include "base/dtypes.h"
#include "base/function_ref.h"
#include "kernel/contraction.h"

namespace plait::cuda {

/// Products through cuBLASLt, which is loaded on first use. The queue's context must be current.
class Blas : Pinned {
 public:
  /// `major` is the newest version of CUDA to take it from.
  explicit Blas(int major);
  ~Blas();

  /// False also once the library has been found missing.
  bool may_take(DType dtype) const { return !is_missing_ && is_floating(dtype); }

  /// Runs a function on the stream that its kernels should go to.
  using OnStream = FunctionRef<void(FunctionRef<void(CUstream)>)>;

  /// False, with nothing done, if the product is no plain GEMM or the library is not installed.
  bool multiply(const kernel::Contraction& product, OnStream on_stream);

 private:
  class Library;

  int major_;
  std::unique_ptr<Library> library_;
  bool is_missing_ = false;
};

}  // namespace plait::cuda

#pragma once

#include <memory>

#include "backend/cuda/driver.h"
#include "kernel/backend.h"

namespace plait::cuda {

/// Factorisations through cuSOLVER. Making one throws DeviceError if that is not installed. The
/// queue's context must be current.
class Solver : Pinned {
 public:
  /// `major` is the newest version of CUDA to take it from.
  Solver(const Queue& queue, int major);
  ~Solver();

  /// Whether it is a batch that cuSOLVER would take one matrix at a time, and that plait's own
  /// kernels finish sooner.
  static bool is_slow_at(const kernel::Factorisation& job);

  void run(const kernel::Factorisation& job, kernel::Workspace workspace);
  /// For another try, since `run` overwrites them.
  kernel::Memory copy_matrices(const kernel::Factorisation& job, kernel::Workspace workspace);

 private:
  struct Library;
  class Run;

  std::unique_ptr<Library> library_;
};

}  // namespace plait::cuda

#pragma once

#include <memory>

#include "backend/cuda/driver.h"
#include "kernel/backend.h"

namespace plait::cuda {

/// Factorisations through cuSOLVER. Making one throws DeviceError if that is not installed. The
/// queue's context must be current.
class Solver : Pinned {
 public:
  explicit Solver(const Queue& queue);
  ~Solver();

  void run(const kernel::Factorisation& job, kernel::Workspace workspace);

 private:
  struct Library;
  class Run;

  std::unique_ptr<Library> library_;
};

}  // namespace plait::cuda

#pragma once

#include <map>
#include <vector>

#include "backend/cuda/driver.h"
#include "backend/cuda/libraries_abi.h"
#include "kernel/backend.h"

namespace plait::cuda {

/// Fourier transforms through cuFFT. Making one throws DeviceError if that is not installed. The
/// queue's context must be current.
class Transformer : Pinned {
 public:
  /// `major` is the newest version of CUDA to take it from.
  Transformer(const Queue& queue, int major)
      : api_{open_toolkit_library("cufft", major, 1)}, stream_(queue.stream()) {}

  void run(const kernel::Fourier& fourier, kernel::Workspace workspace);

 private:
  struct Api {
    SharedLibrary library;
    PLAIT_FUNCTION(create, cufftCreate);
    PLAIT_FUNCTION(destroy, cufftDestroy);
    PLAIT_FUNCTION(set_allocating, cufftSetAutoAllocation);
    PLAIT_FUNCTION(set_stream, cufftSetStream);
    PLAIT_FUNCTION(set_work, cufftSetWorkArea);
    PLAIT_FUNCTION(make_plan, cufftXtMakePlanMany);
    PLAIT_FUNCTION(execute, cufftXtExec);
  };

  struct Plan : Pinned {
    explicit Plan(const Api& of);
    ~Plan() { api.destroy(handle); }

    const Api& api;
    int handle = 0;
    std::size_t work_bytes = 0;
  };

  const Plan& plan_for(const kernel::Fourier& fourier);

  Api api_;
  CUstream stream_;
  std::map<std::vector<long long>, std::unique_ptr<Plan>> plans_;
};

}  // namespace plait::cuda

#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "backend/cuda/driver.h"

namespace plait::cuda {

/// Copies between ordinary host memory and a device through a ring of pinned buffers: the host
/// fills or drains one while the device copies another. The queue's context must be current.
class Staging {
 public:
  explicit Staging(const Queue& queue) : driver_(Driver::get()), stream_(queue.stream()) {}

  void upload(CUdeviceptr to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, CUdeviceptr from);

 private:
  struct Slot {
    Owned<void*> memory;
    Owned<CUevent> done;
  };

  Slot& slot(std::size_t turn);
  void record(const Slot& slot) const;
  void await(const Slot& slot) const;

  const Driver& driver_;
  CUstream stream_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::size_t next_ = 0;
};

}  // namespace plait::cuda

#pragma once

#include <cstdint>

#include "base/immortal.h"
#include "plait/device.h"

namespace plait::distributed {

/// Moves the memory of one device between ranks, which have agreed on the sizes. The work is
/// ordered like the device's kernels. A failure ends the job, since it leaves the others waiting.
class Transport : Pinned {
 public:
  Transport() = default;
  virtual ~Transport() = default;

  virtual Device device() const = 0;

  /// The dtype is a real one of 32 or 64 bits.
  virtual void sum(const void* from, void* to, std::int64_t count, DType dtype) = 0;
  /// The root's memory is only read.
  virtual void broadcast(void* data, std::int64_t bytes, int root) = 0;
  /// `bytes` are those of one rank's block.
  virtual void all_gather(const void* from, void* to, std::int64_t bytes) = 0;
  virtual void all_to_all(const void* from, void* to, std::int64_t bytes) = 0;

  virtual void send(const void* from, std::int64_t bytes, int destination) = 0;
  virtual void receive(void* to, std::int64_t bytes, int source) = 0;
};

}  // namespace plait::distributed

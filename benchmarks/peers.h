// What plait is measured against: the best that a device does without it.
#pragma once

#include <plait/plait.h>

#include <memory>
#include <string>

namespace plait::bench {

/// Each call returns once its work is done. Pointers are to the memory of `device()`.
class Peers {
 public:
  Peers() = default;
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  virtual ~Peers() = default;

  /// The device under test, or where that has no peers of its own, one that stands in for it.
  virtual Device device() const = 0;

  /// The system's own: `memcpy` on each thread, or the driver's.
  virtual void copy(void* to, const void* from, std::int64_t bytes) = 0;
  /// One whose stores go past the cache. `to` is aligned to a cache line, and so is the size.
  virtual void streaming_copy(void* to, const void* from, std::int64_t bytes) {
    copy(to, from, bytes);
  }

  /// Empty if the library is not installed.
  virtual std::string blas_name() const = 0;
  /// c = a @ b, for row-major squares.
  virtual void multiply(DType dtype, int side, const void* a, const void* b, void* c) = 0;

  /// Waits until one contender's idle threads have stopped competing with the next one's.
  virtual void settle() {}
};

std::unique_ptr<Peers> cpu_peers();
std::unique_ptr<Peers> cuda_peers(Device device);

}  // namespace plait::bench

// OpenBLAS maps a large buffer for each of its threads and each caller. If the system refuses one,
// it tries again for ever. So room is made sure of before OpenBLAS looks for it.
#pragma once

#include <latch>

#include "os/shared_library.h"

namespace plait::cpu {

/// Throws OutOfMemoryError unless there is room to load OpenBLAS, which starts its threads at once.
void check_room_to_load_openblas();

/// The buffers that a loaded OpenBLAS has. It keeps them for reuse.
class OpenblasBuffers {
 public:
  /// `threads` counts the caller's, as OpenBLAS does. Waits until they all have their buffers.
  OpenblasBuffers(const SharedLibrary& library, int threads);

  /// Returns how many threads one call may have, from 1 to `wanted`; or how many calls on one
  /// thread each may run at once. Both throw OutOfMemoryError if there is no room for one call.
  int reserve_threads(int wanted);
  int reserve_callers(int wanted);

 private:
  void* (*take_)(int) = nullptr;  // These two are null if the library hides them.
  void (*give_back_)(void*) = nullptr;
  int threads_;
  int callers_ = 0;
  std::latch started_;
};

}  // namespace plait::cpu

#pragma once

#include <optional>
#include <string>

#include "backend/cpu/openblas_room.h"
#include "kernel/factorisation.h"
#include "os/shared_library.h"

namespace plait::cpu {

/// Factorisations through the first LAPACK that is found. Making one throws DeviceError if there
/// is none, and OutOfMemoryError if there is no room for it.
class Lapack {
 public:
  Lapack();

  /// Small matrices are dealt out to plait's threads. Large ones take turns on as many of
  /// OpenBLAS's own, so that the two pools never work at once.
  void run(const kernel::Factorisation& job);

  /// The address of a Fortran routine, such as "dgetrf".
  void* routine(const std::string& name) const;

 private:
  SharedLibrary library_;
  std::string prefix_;
  int (*thread_count_)() = nullptr;  // These two are null unless it is OpenBLAS.
  void (*set_thread_count_)(int) = nullptr;
  std::optional<OpenblasBuffers> buffers_;
};

}  // namespace plait::cpu

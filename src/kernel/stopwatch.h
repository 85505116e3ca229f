#pragma once

#include <optional>

#include "base/function_ref.h"

namespace plait::kernel {

/// A side of a Backend whose device has a clock of its own.
class Stopwatch {
 public:
  /// Calls `launches`, which only calls `run`, with kernels that are compiled. Gives the seconds
  /// that they take on the device, or nothing if its clock turns out to be absent.
  /// Calls take turns with those to `run`.
  virtual std::optional<double> time(FunctionRef<void()> launches) = 0;

 protected:
  ~Stopwatch() = default;
};

}  // namespace plait::kernel

#pragma once

#include "kernel/fourier.h"

namespace plait::kernel {

/// A side of a Backend whose library does some transforms and not others.
class SelectiveFourier {
 public:
  /// Whether `transform` may be given such a kernel, whose memory is not looked at. Calls take
  /// turns with those to `run`.
  virtual bool takes(const Fourier& fourier) = 0;

 protected:
  ~SelectiveFourier() = default;
};

}  // namespace plait::kernel

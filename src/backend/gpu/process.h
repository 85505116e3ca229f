// What fork and exit do to a GPU's driver.
#pragma once

#include <string_view>

#include "kernel/backend.h"

namespace plait::gpu {

/// A driver does not survive fork. This is made as one starts, and knows whether that was in
/// another process.
class ForkWatch {
 public:
  ForkWatch();

  bool is_forked() const;
  /// Throws DeviceError, blamed on `backend`, if so.
  void check(std::string_view backend) const;

 private:
  int forks_;
};

/// Waits for the work so far. If that fails, there is none left to wait for.
void drain(kernel::Backend& backend) noexcept;

/// Drivers take themselves apart as the process exits, and crash if work is still running then.
/// This drains the backend before any part of its driver that has started by now does so.
void drain_at_exit(kernel::Backend& backend);

}  // namespace plait::gpu

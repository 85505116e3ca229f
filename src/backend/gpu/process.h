// A GPU driver's life in a process: its first use, fork and exit.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>

#include "base/fail.h"
#include "kernel/backend.h"
#include "os/process.h"

namespace plait::gpu {

/// A driver does not survive fork. This knows whether it was started in another process.
template <class Driver>
class ForkWatch {
 public:
  static void start() {
    os::on_fork({.in_child = [] { forked = true; }});
  }

  static bool is_forked() { return forked; }

  /// Throws DeviceError, blamed on `backend`, if so.
  static void check(std::string_view backend) {
    if (!forked) return;
    fail<DeviceError>(
        "{}: a GPU cannot be used after fork; start the process afresh, or use the cpu device",
        backend);
  }

 private:
  static inline std::atomic<bool> forked = false;
};

/// What a device holds once it is used, so that listing devices starts none.
template <class Parts>
class OnFirstUse {
 public:
  /// `make` returns a unique pointer. If it throws, the next call tries again.
  template <class Make>
  Parts& get(const Make& make) {
    if (!is_made_) {
      const std::lock_guard guard(mutex_);
      if (parts_ == nullptr) parts_ = make();
      is_made_ = true;
    }
    return *parts_;
  }

  explicit operator bool() const { return is_made_; }
  Parts* operator->() const { return parts_.get(); }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_made_ = false;
  std::unique_ptr<Parts> parts_;
};

/// Waits for the work so far. If that fails, there is none left to wait for.
void drain(kernel::Backend& backend) noexcept;

/// Drivers take themselves apart as the process exits, and crash if work is still running then.
/// This drains the backend first. If another thread than the main one exits, that holds only for
/// the parts of the driver that have started by now.
void drain_at_exit(kernel::Backend& backend);

}  // namespace plait::gpu

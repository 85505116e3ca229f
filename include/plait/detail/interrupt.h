// Not part of the API: how a language binding stops long work when its user presses Ctrl-C.
#pragma once

#include <atomic>

#include "plait/error.h"

namespace plait::detail {

/// What was being computed is still pending, and may be asked for again.
class Interrupted : public Error {
 public:
  using Error::Error;
};

/// While it lives, this thread's kernels and waits throw Interrupted soon after `flag` is set, if
/// they can stop without losing data. With a null flag they never do.
class [[nodiscard]] InterruptScope {
 public:
  /// `arm` is called, on this thread, before the first work that looks at the flag.
  explicit InterruptScope(const std::atomic<bool>* flag, void (*arm)() = nullptr);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  const std::atomic<bool>* outer_;
  void (*outer_arm_)();
};

}  // namespace plait::detail

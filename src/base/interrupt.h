#pragma once

#include "plait/detail/interrupt.h"

namespace plait {

/// The flag of an InterruptScope, in a form that can be handed to other threads.
class Interrupt {
 public:
  /// One that never comes.
  Interrupt() = default;
  static Interrupt current();

  /// The same before work that takes as long as so many additions. Starting to watch takes system
  /// calls, so the first brief kernels of a scope get one that never comes.
  static Interrupt for_work(double additions);

  bool is_possible() const { return flag_ != nullptr; }
  void check() const {
    if (flag_ != nullptr && flag_->load(std::memory_order_relaxed)) stop();
  }

 private:
  [[noreturn]] static void stop();

  const std::atomic<bool>* flag_ = nullptr;
};

}  // namespace plait

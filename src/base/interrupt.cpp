#include "base/interrupt.h"

#include <utility>

namespace plait {
namespace {

thread_local const std::atomic<bool>* current_flag = nullptr;
thread_local void (*current_arm)() = nullptr;

}  // namespace

detail::InterruptScope::InterruptScope(const std::atomic<bool>* flag, void (*arm)())
    : outer_(std::exchange(current_flag, flag)), outer_arm_(std::exchange(current_arm, arm)) {}

detail::InterruptScope::~InterruptScope() {
  current_flag = outer_;
  current_arm = outer_arm_;
}

Interrupt Interrupt::current() {
  if (current_arm != nullptr) std::exchange(current_arm, nullptr)();
  Interrupt interrupt;
  interrupt.flag_ = current_flag;
  return interrupt;
}

void Interrupt::stop() { throw detail::Interrupted("the work was interrupted"); }

}  // namespace plait

#include "base/interrupt.h"

#include <utility>

namespace plait {
namespace {

/// In additions: about a millisecond. Any launch counts for some.
constexpr double kUnwatchedWork = 2'000'000;
constexpr double kWorkOfLaunch = 20'000;

thread_local double unwatched_work = 0;
thread_local const std::atomic<bool>* current_flag = nullptr;
thread_local void (*current_arm)() = nullptr;

}  // namespace

detail::InterruptScope::InterruptScope(const std::atomic<bool>* flag, void (*arm)())
    : outer_(std::exchange(current_flag, flag)), outer_arm_(std::exchange(current_arm, arm)) {
  unwatched_work = 0;
}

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

Interrupt Interrupt::for_work(double additions) {
  unwatched_work += additions + kWorkOfLaunch;
  return current_arm != nullptr && unwatched_work <= kUnwatchedWork ? Interrupt() : current();
}

void Interrupt::stop() { throw detail::Interrupted("the work was interrupted"); }

}  // namespace plait

#include "base/interrupt.h"

#include <utility>

namespace plait {
namespace {

thread_local const std::atomic<bool>* current_flag = nullptr;

}  // namespace

detail::InterruptScope::InterruptScope(const std::atomic<bool>* flag)
    : outer_(std::exchange(current_flag, flag)) {}
detail::InterruptScope::~InterruptScope() { current_flag = outer_; }

Interrupt Interrupt::current() {
  Interrupt interrupt;
  interrupt.flag_ = current_flag;
  return interrupt;
}

void Interrupt::stop() { throw detail::Interrupted("the work was interrupted"); }

}  // namespace plait

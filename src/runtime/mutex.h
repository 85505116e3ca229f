#pragma once

#include <atomic>

namespace plait::runtime {

/// As std::mutex, but one inlined instruction takes it when it is free. Even the read of one
/// element does that.
class Mutex {
 public:
  void lock() {
    int expected = kFree;
    if (!state_.compare_exchange_strong(expected, kTaken, std::memory_order_acquire)) wait();
  }

  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kAwaited) wake();
  }

 private:
  static constexpr int kFree = 0;
  static constexpr int kTaken = 1;
  static constexpr int kAwaited = 2;

  [[gnu::noinline]] void wait() {
    while (state_.exchange(kAwaited, std::memory_order_acquire) != kFree) state_.wait(kAwaited);
  }
  [[gnu::noinline]] void wake() { state_.notify_one(); }

  std::atomic<int> state_ = kFree;
};

}  // namespace plait::runtime

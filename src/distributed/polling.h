#pragma once

#include <chrono>
#include <thread>

namespace plait::distributed {

/// Returns once `is_done()`. A long wait leaves the core to the ranks that are being waited for.
template <class Condition>
void poll_until(const Condition& is_done) {
  using namespace std::chrono_literals;
  // Ranks that are in step meet within the first. After the second, a nap adds little to the wait.
  constexpr auto kSpinTime = 20us;
  constexpr auto kYieldTime = 20ms;
  constexpr auto kNap = 100us;
  const auto start = std::chrono::steady_clock::now();
  while (!is_done()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kYieldTime) {
      std::this_thread::sleep_for(kNap);
    } else if (waited > kSpinTime) {
      std::this_thread::yield();
    }
  }
}

}  // namespace plait::distributed

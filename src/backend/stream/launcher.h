#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "backend/stream/queue.h"

namespace plait::stream {

/// Launches kernels in order. The driver takes longer over a launch than plait does to plan it, so
/// while small kernels that cannot be replayed come one after another a second thread makes the
/// calls. A lone kernel is launched by its caller, and never waits for that thread to wake.
template <class Api>
class Launcher : Pinned {
 public:
  explicit Launcher(const Queue<Api>& queue) : queue_(queue) {}
  ~Launcher();

  struct Call : Driver<Api>::Call {
    /// Whether the function has been launched before, so that only a lost device can fail it.
    bool is_proven;
  };

  /// From one thread at a time.
  void launch(Call call, std::span<const std::byte> arguments);

  /// Returns once the stream has every kernel so far. All other use of the stream comes after this.
  /// Throws, then and ever after, if the second thread has failed to launch one.
  void drain() {
    await(given_);
    driver_.check(failure_, "launching a kernel");
  }

  /// For when other code has the stream, and so counts on kernels being in it at once.
  void stop_deferring() { may_defer_ = false; }

 private:
  using Clock = std::chrono::steady_clock;
  using Result = typename Api::Result;

  /// The second thread wakes after this many launches, each within the gap of the one before, and
  /// sleeps after a gap with none. A longer gap spends more of a core on polling.
  static constexpr int kStreak = 8;
  static constexpr std::chrono::microseconds kGap{200};

  /// With fewer, the second thread would take a core from the first.
  static constexpr int kLeastThreads = 3;

  /// Polls between two offers of the core to other threads.
  static constexpr int kPolls = 256;
  static constexpr int kPollsBetweenClocks = 32;

  struct Slot {
    Call call;
    std::vector<std::byte> arguments;
  };

  /// The driver's own handler runs after this one, and must not find a launch under way.
  static void finish_before_exit() {
    while (outstanding > 0 && !Driver<Api>::is_forked()) std::this_thread::yield();
  }

  Result make(const Call& call, std::span<const std::byte> arguments) const {
    return driver_.launch_on(queue_.stream(), call, arguments);
  }
  void note_own_launch();
  void wake();
  void serve();
  void await(std::uint64_t count) const;

  /// Kernels that have been given to a second thread, on any device, and that it has yet to launch.
  static inline std::atomic<std::int64_t> outstanding = 0;

  const Driver<Api>& driver_ = Driver<Api>::get();
  const Queue<Api>& queue_;
  std::atomic<bool> may_defer_ = cpu::thread_count() >= kLeastThreads;
  Clock::time_point last_launch_;
  int streak_ = 0;

  std::array<Slot, 256> ring_;
  alignas(64) std::atomic<std::uint64_t> given_ = 0;
  alignas(64) std::atomic<std::uint64_t> made_ = 0;
  alignas(64) std::atomic<bool> is_awake_ = false;
  std::atomic<bool> must_end_ = false;
  std::atomic<Result> failure_ = Api::kSuccess;
  std::thread thread_;
};

template <class Api>
Launcher<Api>::~Launcher() {
  if (!thread_.joinable()) return;
  must_end_ = true;
  wake();
  thread_.join();
}

template <class Api>
void Launcher<Api>::launch(Call call, std::span<const std::byte> arguments) {
  if (!call.is_proven || !may_defer_ || !is_awake_ || failure_ != Api::kSuccess ||
      Driver<Api>::is_forked()) {
    const typename Queue<Api>::Scope scope(queue_);
    drain();
    driver_.check(make(call, arguments), "launching a kernel");
    note_own_launch();
    return;
  }
  const std::uint64_t turn = given_;
  if (turn >= ring_.size()) await(turn - ring_.size() + 1);
  Slot& slot = ring_[turn % ring_.size()];
  slot.call = call;
  slot.arguments.assign(arguments.begin(), arguments.end());
  ++outstanding;
  given_ = turn + 1;
  // It looks for work once more after it has said that it sleeps, so one of the two notices.
  if (!is_awake_) wake();
}

template <class Api>
void Launcher<Api>::note_own_launch() {
  const Clock::time_point now = Clock::now();
  streak_ = now - std::exchange(last_launch_, now) < kGap ? streak_ + 1 : 0;
  if (streak_ < kStreak || !may_defer_) return;
  streak_ = 0;
  try {
    [[maybe_unused]] static const int registered = std::atexit(finish_before_exit);
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
    wake();
  } catch (const std::system_error&) {
    may_defer_ = false;
  }
}

template <class Api>
void Launcher<Api>::wake() {
  is_awake_ = true;
  is_awake_.notify_one();
}

template <class Api>
void Launcher<Api>::serve() {
  typename Api::Context outer{};
  const Result entered = driver_.enter(queue_.context(), &outer);
  Clock::time_point last = Clock::now();
  while (!must_end_) {
    if (made_ < given_) {
      const Slot& slot = ring_[made_ % ring_.size()];
      if (failure_ == Api::kSuccess)
        failure_ = entered == Api::kSuccess ? make(slot.call, slot.arguments) : entered;
      ++made_;
      --outstanding;
      last = Clock::now();
    } else if (Clock::now() - last > kGap) {
      is_awake_ = false;
      if (made_ == given_ && !must_end_) is_awake_.wait(false);
      is_awake_ = true;
      last = Clock::now();
    } else {
      for (int poll = 0; poll < kPollsBetweenClocks && made_ == given_; ++poll) cpu::relax();
    }
  }
}

template <class Api>
void Launcher<Api>::await(std::uint64_t count) const {
  for (int polls = 1; made_ < count; ++polls) {
    cpu::relax();
    if (polls % kPolls != 0) continue;
    polls = 0;
    std::this_thread::yield();
  }
}

}  // namespace plait::stream

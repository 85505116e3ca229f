#include "backend/cuda/launcher.h"

#include <cstdlib>
#include <system_error>
#include <utility>

#include "backend/cpu/thread_pool.h"

namespace plait::cuda {
namespace {

using Clock = std::chrono::steady_clock;

/// The second thread wakes after this many launches, each within the gap of the one before, and
/// sleeps after a gap with none. A longer gap spends more of a core on polling.
constexpr int kStreak = 8;
constexpr std::chrono::microseconds kGap{200};

/// With fewer, the second thread would take a core from the first.
constexpr int kLeastThreads = 3;

/// Polls between two offers of the core to other threads.
constexpr int kPolls = 4096;

/// Kernels that have been given to a second thread, on any device, and that it has yet to launch.
std::atomic<std::int64_t> outstanding = 0;

/// The driver's own handler runs after this one, and must not find a launch under way.
void finish_before_exit() {
  while (outstanding > 0 && !Driver::is_forked()) std::this_thread::yield();
}

}  // namespace

Launcher::Launcher(const Queue& queue)
    : queue_(queue), may_defer_(cpu::thread_count() >= kLeastThreads) {}

Launcher::~Launcher() {
  if (!thread_.joinable()) return;
  must_end_ = true;
  wake();
  thread_.join();
}

void Launcher::launch(Call call, std::span<const std::byte> arguments) {
  if (!call.is_proven || !may_defer_ || !is_awake_ || failure_ != CUDA_SUCCESS ||
      Driver::is_forked()) {
    const Queue::Scope scope(queue_);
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

void Launcher::drain() {
  await(given_);
  driver_.check(failure_, "launching a kernel");
}

CUresult Launcher::make(const Call& call, std::span<const std::byte> arguments) const {
  std::size_t size = arguments.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER,
                             const_cast<std::byte*>(arguments.data()), CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &size, CU_LAUNCH_PARAM_END};
  return driver_.launch(call.function, call.blocks, 1, 1, call.threads, 1, 1, 0, queue_.stream(),
                        nullptr, extra.data());
}

void Launcher::note_own_launch() {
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

void Launcher::wake() {
  is_awake_ = true;
  is_awake_.notify_one();
}

void Launcher::serve() {
  const CUresult entered = driver_.push_context(queue_.context());
  Clock::time_point last = Clock::now();
  while (!must_end_) {
    if (made_ < given_) {
      const Slot& slot = ring_[made_ % ring_.size()];
      if (failure_ == CUDA_SUCCESS)
        failure_ = entered == CUDA_SUCCESS ? make(slot.call, slot.arguments) : entered;
      ++made_;
      --outstanding;
      last = Clock::now();
    } else if (Clock::now() - last > kGap) {
      is_awake_ = false;
      if (made_ == given_ && !must_end_) is_awake_.wait(false);
      is_awake_ = true;
      last = Clock::now();
    }
  }
}

void Launcher::await(std::uint64_t count) const {
  for (int polls = 1; made_ < count; ++polls) {
    if (polls % kPolls != 0) continue;
    polls = 0;
    std::this_thread::yield();
  }
}

}  // namespace plait::cuda

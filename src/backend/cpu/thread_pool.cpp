#include "backend/cpu/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/immortal.h"
#include "os/machine.h"
#include "os/process.h"

namespace plait::cpu {
namespace {

/// How long an idle thread polls before it sleeps. Waking one takes tens of microseconds, which is
/// as long as many kernels run; polling longer takes the core from others.
constexpr std::chrono::microseconds kPollTime{200};

/// The least that is worth another thread's share of a copy.
constexpr std::int64_t kCopyGrain = 256 * kKiB;

/// Returns once `word` differs from `seen`.
void await_change(const std::atomic<std::uint32_t>& word, std::uint32_t seen) {
  const auto deadline = std::chrono::steady_clock::now() + kPollTime;
  while (std::chrono::steady_clock::now() < deadline) {
    for (int poll = 0; poll < 32; ++poll) {
      if (word.load() != seen) return;
      relax();
    }
  }
  word.wait(seen);
}

class ThreadPool : Pinned {
 public:
  void run(std::int64_t count, FunctionRef<void(std::int64_t)> task) {
    const int helpers = static_cast<int>(std::min<std::int64_t>(thread_count(), count)) - 1;
    if (helpers <= 0 || busy_.exchange(true)) {
      for (std::int64_t i = 0; i < count; ++i) task(i);
      return;
    }
    start_workers(helpers);
    Job job{task, count, helpers, ++serial_, helpers + 1};
    job_ = &job;
    ++generation_;
    generation_.notify_all();
    work_on(job, 0);
    for (int thread = helpers; thread > 0; --thread) work_on(job, thread);

    // A worker that has yet to wake will find no job, so only those already inside are waited for.
    job_ = nullptr;
    while (const std::uint32_t inside = inside_.load()) await_change(inside_, inside);
    busy_ = false;
    if (job.failure) std::rethrow_exception(job.failure);
  }

 private:
  struct Job {
    FunctionRef<void(std::int64_t)> task;
    std::int64_t count;
    int helpers;
    std::uint64_t serial;
    std::atomic<std::int64_t> next;  // Of the tasks that are no thread's own.
    std::atomic<bool> failed = false;
    std::exception_ptr failure = nullptr;
  };

  /// The serial of the last job in which a thread's own task has been taken.
  struct alignas(64) Claim {
    std::atomic<std::uint64_t> serial = 0;
  };

  void work_on(Job& job, int thread) noexcept {
    try {
      if (claims_[thread].serial.exchange(job.serial) != job.serial) job.task(thread);
      if (job.count == job.helpers + 1) return;
      for (std::int64_t i = job.next++; i < job.count; i = job.next++) job.task(i);
    } catch (...) {
      if (!job.failed.exchange(true)) job.failure = std::current_exception();
    }
  }

  void start_workers(int wanted) noexcept {
    try {
      for (; workers_ < wanted; ++workers_) {
        std::thread([this, id = workers_, seen = generation_.load()] { serve(id, seen); }).detach();
      }
    } catch (const std::exception&) {
      return;  // The threads that did start take all the tasks between them.
    }
  }

  [[noreturn]] void serve(int id, std::uint32_t seen) {
    while (true) {
      await_change(generation_, seen);
      seen = generation_;
      ++inside_;
      if (Job* job = job_; job != nullptr && id < job->helpers) work_on(*job, id + 1);
      if (--inside_ == 0) inside_.notify_all();
    }
  }

  std::atomic<bool> busy_ = false;
  int workers_ = 0;
  std::uint64_t serial_ = 0;
  std::array<Claim, kMaxThreads> claims_;
  alignas(64) std::atomic<std::uint32_t> generation_ = 0;
  std::atomic<Job*> job_ = nullptr;
  alignas(64) std::atomic<std::uint32_t> inside_ = 0;
};

ThreadPool& pool() {
  static const Immortal<ThreadPool> instance;
  // A child of fork has none of the workers, so it starts afresh.
  [[maybe_unused]] static const bool registered =
      os::on_fork({.in_child = [] { std::construct_at(&*instance); }});
  return *instance;
}

int default_thread_count() {
  const auto setting = environment("PLAIT_NUM_THREADS");
  if (!setting) return std::min(os::usable_cores(), kMaxThreads);
  int count = 0;
  const char* end = std::to_address(setting->end());
  if (std::from_chars(setting->data(), end, count).ptr != end || count < 1 || count > kMaxThreads) {
    fail<ValueError>("PLAIT_NUM_THREADS: '{}' is not a number from 1 to {}", *setting, kMaxThreads);
  }
  return count;
}

std::atomic<int> chosen_thread_count = 0;

}  // namespace

int thread_count() {
  if (const int chosen = chosen_thread_count.load(std::memory_order_relaxed)) return chosen;
  static const int fallback = default_thread_count();
  return fallback;
}

void set_thread_count(int count) { chosen_thread_count = count; }

void parallel_for(std::int64_t count, FunctionRef<void(std::int64_t)> task) {
  pool().run(count, task);
}

void parallel_copy(void* to, const void* from, std::int64_t bytes) {
  if (bytes <= kCopyGrain) {
    if (bytes > 0) std::memcpy(to, from, bytes);
    return;
  }
  const std::int64_t share = std::max(kCopyGrain, round_up(ceil_div(bytes, thread_count()), 64));
  parallel_for(ceil_div(bytes, share), [&](std::int64_t part) {
    const std::int64_t first = part * share;
    std::memcpy(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                std::min(share, bytes - first));
  });
}

}  // namespace plait::cpu

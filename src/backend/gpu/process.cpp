#include "backend/gpu/process.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "plait/detail/interrupt.h"

namespace plait::gpu {
namespace {

std::atomic<int> forks = 0;

}  // namespace

ForkWatch::ForkWatch() : forks_(forks) {
  [[maybe_unused]] static const int once = ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

bool ForkWatch::is_forked() const { return forks_ != forks; }

void ForkWatch::check(std::string_view backend) const {
  if (!is_forked()) return;
  fail<DeviceError>(
      "{}: a GPU cannot be used after fork; start the process afresh, or use the cpu device",
      backend);
}

void drain(kernel::Backend& backend) noexcept {
  const detail::InterruptScope uninterrupted(nullptr);
  try {
    backend.synchronize();
  } catch (const Error&) {
    return;
  }
}

void drain_at_exit(kernel::Backend& backend) {
  static const ForkWatch watch;
  static const Immortal<std::mutex> mutex;
  static const Immortal<std::vector<kernel::Backend*>> backends;
  const std::lock_guard guard(*mutex);
  if (std::ranges::count(*backends, &backend) == 0) backends->push_back(&backend);
  std::atexit([] {
    if (watch.is_forked()) return;
    const std::lock_guard at_exit(*mutex);
    for (kernel::Backend* each : *backends) drain(*each);
  });
}

}  // namespace plait::gpu

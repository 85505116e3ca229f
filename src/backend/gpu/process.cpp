#include "backend/gpu/process.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/immortal.h"
#include "os/process.h"
#include "plait/detail/interrupt.h"

namespace plait::gpu {
namespace {

using Watch = ForkWatch<kernel::Backend>;

struct Watched {
  std::mutex mutex;
  std::vector<kernel::Backend*> backends;
};

Watched& watched() {
  static const Immortal<Watched> all;
  return *all;
}

void drain_all() {
  if (Watch::is_forked()) return;
  const std::lock_guard guard(watched().mutex);
  for (kernel::Backend* each : watched().backends) drain(*each);
}

struct DrainOnDestruction : Pinned {
  ~DrainOnDestruction() { drain_all(); }
};

/// A driver may make statics at any time, which then die before earlier exit handlers run. But
/// before all of those, `exit` destroys its caller's thread-locals.
[[maybe_unused]] const bool is_main_thread_watched = []() noexcept {
  if (!os::is_main_thread()) return false;
  thread_local const DrainOnDestruction at_exit;
  return true;
}();

}  // namespace

void drain(kernel::Backend& backend) noexcept {
  const detail::InterruptScope uninterrupted(nullptr);
  try {
    backend.synchronize();
  } catch (const Error&) {
    return;
  }
}

void drain_at_exit(kernel::Backend& backend) {
  const std::lock_guard guard(watched().mutex);
  std::vector<kernel::Backend*>& backends = watched().backends;
  if (backends.empty()) Watch::start();
  if (std::ranges::count(backends, &backend) == 0) backends.push_back(&backend);
  std::atexit(drain_all);
}

}  // namespace plait::gpu

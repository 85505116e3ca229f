#include "backend/gpu/process.h"

#include <cstdlib>

#include "base/immortal.h"
#include "plait/detail/interrupt.h"

namespace plait::gpu {

void drain(kernel::Backend& backend) noexcept {
  const detail::InterruptScope uninterrupted(nullptr);
  try {
    backend.synchronize();
  } catch (const Error&) {
    return;
  }
}

void drain_at_exit(kernel::Backend& backend) {
  using Watch = ForkWatch<kernel::Backend>;
  static const Immortal<std::mutex> mutex;
  static const Immortal<std::vector<kernel::Backend*>> backends;
  const std::lock_guard guard(*mutex);
  if (backends->empty()) Watch::start();
  if (std::ranges::count(*backends, &backend) == 0) backends->push_back(&backend);
  std::atexit([] {
    if (Watch::is_forked()) return;
    const std::lock_guard at_exit(*mutex);
    for (kernel::Backend* each : *backends) drain(*each);
  });
}

}  // namespace plait::gpu

#include "runtime/observer.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <optional>
#include <utility>

#include "kernel/stopwatch.h"
#include "plait/detail/interrupt.h"

namespace plait::runtime {
namespace {

struct Observers {
  std::mutex mutex;
  std::vector<const Observer*> all;
};

Observers& observers() {
  static const Immortal<Observers> state;
  return *state;
}

thread_local const Aside* current_aside = nullptr;

/// Without a `stopwatch`, by the host's clock.
void time(kernel::Backend& backend, kernel::Stopwatch* stopwatch, Activity& activity,
          FunctionRef<void()> work) {
  backend.synchronize();
  activity.start = Clock::now();
  std::optional<double> on_device;
  if (stopwatch != nullptr) {
    on_device = stopwatch->time(work);
  } else {
    work();
  }
  // The work has been done, and its caller must come to know that.
  const detail::InterruptScope uninterrupted(nullptr);
  backend.synchronize();
  const std::chrono::duration<double> on_host = Clock::now() - activity.start;
  activity.is_device_time = on_device.has_value();
  activity.seconds = on_device.value_or(on_host.count());
}

}  // namespace

Observer::Observer(Threads threads, Timing timing, Note note)
    : watch_(threads),
      thread_(threads == Threads::own ? std::this_thread::get_id() : std::thread::id()),
      timing_(timing),
      note_(std::move(note)) {
  const std::lock_guard guard(observers().mutex);
  observers().all.push_back(this);
}

Observer::~Observer() {
  const std::lock_guard guard(observers().mutex);
  std::erase(observers().all, this);
}

bool Observer::hears_this_thread() const {
  if (current_aside != nullptr) return current_aside->observer() == this;
  return thread_ == std::thread::id() || thread_ == std::this_thread::get_id();
}

bool Observer::any(std::optional<Timing> timing) {
  const std::lock_guard guard(observers().mutex);
  return std::ranges::any_of(observers().all, [&](const Observer* each) {
    return each->hears_this_thread() && each->timing_ == timing.value_or(each->timing_);
  });
}

void Observer::tell_all(const Activity& activity) {
  const bool is_timed = activity.start != Clock::time_point();
  const std::lock_guard guard(observers().mutex);
  for (const Observer* each : observers().all) {
    // Another thread may have begun a profile meanwhile.
    if (each->hears_this_thread() && (is_timed || each->timing_ == Timing::no))
      each->note_(activity);
  }
}

Aside::Aside(const Observer* observer)
    : outer_(std::exchange(current_aside, this)),
      observer_(observer),
      detection_(std::exchange(detection(), {})) {}

Aside::~Aside() {
  current_aside = outer_;
  detection() = detection_;
}

const Aside* Aside::current() { return current_aside; }

void run_observed(Context& context, const kernel::AnyKernel& kernel, Activity activity) {
  kernel::Backend& backend = context.backend();
  activity.device = context.device();
  activity.summary = kernel::summarise(kernel);
  if (Observer::any(Timing::no)) activity.listing = kernel::describe(kernel);
  const auto run = [&] { context.run(kernel); };
  if (!Observer::any(Timing::yes)) {
    run();
  } else if (kernel::is_extra(kernel)) {
    time(backend, nullptr, activity, run);  // A library does part of its work on the host.
  } else {
    backend.prepare([&] {
      static constexpr std::uintptr_t kAnyAlignedAddress = 1 << 20;
      backend.run_any(kernel, [](std::int64_t /*bytes*/) {
        return std::bit_cast<kernel::Memory>(kAnyAlignedAddress);
      });
    });
    time(backend, dynamic_cast<kernel::Stopwatch*>(&backend), activity, run);
  }
  Observer::tell_all(activity);
}

void copy_observed(Context& context, Direction direction, std::int64_t bytes,
                   FunctionRef<void()> copy) {
  if (context.properties().is_host || !Observer::any(Timing::yes)) {
    copy();
    return;
  }
  Activity activity{
      .device = context.device(),
      .name = direction == Direction::upload ? "copy from the host" : "copy to the host",
      .summary = {.bytes_written = bytes},
      .is_transfer = true};
  if (const Site* site = current_site()) activity.sites.push_back(site);
  time(context.backend(), nullptr, activity, copy);
  Observer::tell_all(activity);
}

}  // namespace plait::runtime

// Telling profiles and explanations of the work that devices do.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/function_ref.h"
#include "kernel/summary.h"
#include "runtime/context.h"
#include "runtime/watching.h"

namespace plait::runtime {

using Clock = std::chrono::steady_clock;

/// A kernel, or a copy between the host and a GPU.
struct Activity {
  Device device = "cpu";
  std::string name;  // Its operations.
  kernel::Summary summary;
  std::vector<const Site*> sites;  // Those that are known, that of the costliest operation first.
  bool is_transfer = false;

  std::string listing;                 // Empty if all who observe it are timing.
  std::string_view reason;             // Why the kernel ends where it does. It is a literal.
  std::uint64_t step = 0;              // A number for the step of a plan that it is part of.
  std::vector<std::uint64_t> sources;  // The steps whose results it reads.

  Clock::time_point start;
  double seconds = 0;
  bool is_device_time = false;  // Otherwise it is the host's, up to the end of a wait.
};

enum class Timing : bool { no, yes };

/// While it lives, `note` is called with each activity, on the thread that caused it, and perhaps
/// with a device's lock held. No two calls of any observers overlap.
class Observer : Pinned {
 public:
  using Note = std::function<void(const Activity&)>;

  Observer(Threads threads, Timing timing, Note note);
  ~Observer();

  /// Whether this thread has any, or any of one kind.
  static bool any(std::optional<Timing> timing = {});
  static void tell_all(const Activity& activity);

 private:
  bool hears_this_thread() const;

  Watch watch_;
  std::thread::id thread_;  // None if it hears all.
  Timing timing_;
  Note note_;
};

inline bool is_observed() { return Watch::any() && Observer::any(); }

/// Whether this thread's work must go through kernels that are launched one by one.
inline bool are_kernels_wanted() { return is_watched() || Trace::is_open(); }

/// While it lives, this thread's work is plait's own: nothing watches it but `observer`.
class [[nodiscard]] Aside : Pinned {
 public:
  explicit Aside(const Observer* observer = nullptr);
  ~Aside();

  static const Aside* current();
  const Observer* observer() const { return observer_; }

 private:
  const Aside* outer_;
  const Observer* observer_;
  detail::Detection detection_;
};

/// Runs a kernel, which `activity` describes, and tells the observers. The lock must be held.
void run_observed(Context& context, const kernel::AnyKernel& kernel, Activity activity);

enum class Direction : bool { upload, download };

/// The same for a `copy` of so many bytes.
void copy_observed(Context& context, Direction direction, std::int64_t bytes,
                   FunctionRef<void()> copy);

}  // namespace plait::runtime

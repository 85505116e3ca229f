// Running work that may take long: without the GIL, and so that Ctrl-C stops it.
#pragma once

#include <Python.h>
#include <plait/device.h>
#include <unistd.h>

#include <functional>
#include <optional>
#include <type_traits>

namespace plait::python {

/// Runs something that takes the GIL. Once Python is exiting, it ends any other thread that tries,
/// by unwinding its stack. No destructor here could allow that, so the thread sleeps for good
/// instead.
template <class Action>
void taking_gil(const Action& action) noexcept {
  try {
    action();
  } catch (...) {
    while (true) ::pause();
  }
}

class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() {
    taking_gil([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Whether to watch for Ctrl-C during some work.
enum class Watch : bool { no, yes };

/// For work that a GPU only queues, and so has nothing to stop.
inline Watch watch_for(Device device) {
  static const Device host = "cpu";
  return device == host ? Watch::yes : Watch::no;
}

/// If a signal's handler raises nothing, watched `work` runs again. It must not touch Python's
/// objects.
void run_blocking(const std::function<void()>& work, Watch watch);

template <class Work>
auto blocking(const Work& work, Watch watch = Watch::yes) {
  if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
    run_blocking(std::cref(work), watch);
  } else {
    std::optional<std::invoke_result_t<Work>> result;
    const auto keep = [&] { result.emplace(work()); };
    run_blocking(std::cref(keep), watch);
    return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access)
  }
}

/// The GIL guards aliases. This is `blocking` for work that changes them, during which other
/// threads wait in `await_writer` before they touch any.
void writing(const std::function<void()>& work, Watch watch = Watch::yes);

inline bool is_being_written = false;
void await_other_writer();
inline void await_writer() {
  if (is_being_written) await_other_writer();
}

}  // namespace plait::python

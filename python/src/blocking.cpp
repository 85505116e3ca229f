#include "blocking.h"

#include <nanobind/nanobind.h>
#include <plait/detail/interrupt.h>
#include <pthread.h>

#include <csignal>
#include <memory>
#include <mutex>
#include <utility>

#include "frames.h"

namespace nb = nanobind;

namespace plait::python {
namespace {

bool is_main_thread() {
  thread_local const bool is_main = [] {
    const nb::module_ threading = nb::module_::import_("threading");
    return threading.attr("current_thread")().is(threading.attr("main_thread")());
  }();
  return is_main;
}

/// Notices SIGINT from when it is armed, and passes it on. Python's own record of a signal can be
/// read only with the GIL, which a thread that holds a device's lock must not wait for.
class SigintWatch {
 public:
  explicit SigintWatch(Watch watch)
      : is_active_(watch == Watch::yes && is_main_thread() && !is_watching_) {
    if (!is_active_) return;
    is_watching_ = true;
    arrived_ = false;
  }
  SigintWatch(const SigintWatch&) = delete;
  SigintWatch& operator=(const SigintWatch&) = delete;
  ~SigintWatch() {
    if (!is_active_) return;
    if (std::exchange(is_armed_, false)) ::sigaction(SIGINT, &previous_, nullptr);
    is_watching_ = false;
  }

  /// This takes a system call, and another at the end, which brief work is spared.
  static void arm() {
    struct sigaction own{};
    own.sa_sigaction = notice;
    own.sa_flags = SA_SIGINFO | SA_ONSTACK;
    ::sigaction(SIGINT, &own, &previous_);
    is_armed_ = has_previous();
    if (!is_armed_) ::sigaction(SIGINT, &previous_, nullptr);
  }

  const std::atomic<bool>* flag() const { return is_active_ ? &arrived_ : nullptr; }

 private:
  static bool has_previous() {
    return previous_.sa_handler != SIG_DFL && previous_.sa_handler != SIG_IGN;
  }

  static void notice(int signal, siginfo_t* info, void* context) {
    if (!has_previous()) return;
    if ((previous_.sa_flags & SA_SIGINFO) != 0) {
      previous_.sa_sigaction(signal, info, context);
    } else {
      previous_.sa_handler(signal);
    }
    arrived_ = true;
  }

  static inline std::atomic<bool> arrived_ = false;
  static inline struct sigaction previous_{};
  static inline bool is_watching_ = false;
  static inline bool is_armed_ = false;
  bool is_active_;
};

std::mutex writer_mutex;
thread_local bool is_writer = false;

class WriterScope {
 public:
  WriterScope() {
    // A child of fork does not have the thread that was writing.
    [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] {
      if (is_writer) return;
      std::construct_at(&writer_mutex);
      is_being_written = false;
    });
    await_writer();
    if (is_nested_) return;
    writer_mutex.lock();
    is_being_written = is_writer = true;
  }
  WriterScope(const WriterScope&) = delete;
  WriterScope& operator=(const WriterScope&) = delete;
  ~WriterScope() {
    if (is_nested_) return;
    is_being_written = is_writer = false;
    writer_mutex.unlock();
  }

 private:
  bool is_nested_ = is_writer;
};

}  // namespace

void run_blocking(const std::function<void()>& work, Watch watch) {
  while (true) {
    if (PyErr_CheckSignals() != 0) nb::raise_python_error();
    const SigintWatch sigint(watch);
    const detail::InterruptScope scope(sigint.flag(),
                                       sigint.flag() != nullptr ? SigintWatch::arm : nullptr);
    const FrameMemo memo;
    const GilRelease others_may_run;
    try {
      work();
      return;
    } catch (const detail::Interrupted&) {
      continue;
    }
  }
}

void writing(const std::function<void()>& work, Watch watch) {
  const WriterScope scope;
  run_blocking(work, watch);
}

void await_other_writer() {
  while (is_being_written && !is_writer) {
    const GilRelease others_may_run;
    const std::lock_guard finished(writer_mutex);
  }
}

}  // namespace plait::python

#include "os/process.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace plait::os {

std::int64_t process_id() { return ::getpid(); }

bool is_main_thread() noexcept { return ::syscall(SYS_gettid) == ::getpid(); }

bool on_fork(const ForkHandlers& handlers) {
  ::pthread_atfork(handlers.before, handlers.in_parent, handlers.in_child);
  return true;
}

void on_exit(void (*handler)(int status)) {
  ::on_exit([](int status, void* given) { reinterpret_cast<void (*)(int)>(given)(status); },
            reinterpret_cast<void*>(handler));
}

}  // namespace plait::os

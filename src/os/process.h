#pragma once

#include <cstdint>

namespace plait::os {

std::int64_t process_id();
bool is_main_thread() noexcept;

struct ForkHandlers {
  void (*before)() = nullptr;
  void (*in_parent)() = nullptr;
  void (*in_child)() = nullptr;
};

/// They are called around each later fork. Gives true, so that a static can make the call once.
bool on_fork(const ForkHandlers& handlers);

/// As `std::atexit`, for a function that needs to know the exit status.
void on_exit(void (*handler)(int status));

}  // namespace plait::os

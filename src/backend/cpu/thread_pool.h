// The one pool of threads that all work on the host shares.
#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace plait::cpu {

inline constexpr int kMaxThreads = 1024;

/// How many threads share large work, the caller included.
int thread_count();
void set_thread_count(int count);

/// Runs `task(0)` to `task(count - 1)` in any order, and returns when all have ended. They run on
/// the calling thread if the pool is busy. The first is the caller's, and any other goes to the
/// thread of its number if that is awake, so that a run of kernels finds each share of the data in
/// the same core's cache. If tasks throw, one of the exceptions is passed on.
void parallel_for(std::int64_t count, FunctionRef<void(std::int64_t)> task);

/// For each turn of a loop that polls. It leaves the core to its other hardware thread.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Copies bytes, on all threads if there are many.
void parallel_copy(void* to, const void* from, std::int64_t bytes);

}  // namespace plait::cpu

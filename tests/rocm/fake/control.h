// A fake HIP library, and how a test watches and misleads it.
//
// It has a GPU for each architecture in FAKE_HIP_DEVICES. Its streams run nothing until they are
// waited for, and it refuses what HIP would. Kernels do run, on the host: see host_kernel.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "backend/rocm/hip.h"

namespace plait::test::fake {

/// What the fake returns besides those that plait knows.
inline constexpr hip::Error hipErrorInvalidValue{1};
inline constexpr hip::Error hipErrorInvalidConfiguration{9};
inline constexpr hip::Error hipErrorInvalidDevice{101};
inline constexpr hip::Error hipErrorNoBinaryForGpu{209};
inline constexpr hip::Error hipErrorInvalidHandle{400};
inline constexpr hip::Error hipErrorIllegalAddress{700};
inline constexpr hip::CompilerError HIPRTC_ERROR_COMPILATION{6};

struct Control {
  std::recursive_mutex mutex;  // Held in each call.

  int version = 70'000'000;
  std::vector<std::string> architectures;
  std::size_t memory = std::size_t{64} << 30;  // Of each device.
  bool runs_only_last_blocks = false;          // For launches too large to imitate.

  /// Calls of these names return this, and do nothing.
  std::map<std::string, int> failures;
  /// Called at the start of each call, with its name.
  std::function<void(const std::string&)> watch;

  std::map<std::string, int> calls;
  /// How many of each kind are alive: "memory", "pinned", "stream", "event", "module", "program",
  /// "graph", "executable".
  std::map<std::string, int> alive;
  std::set<std::thread::id> launching_threads;
};

Control& control();

/// Counts a call, and gives the result that it has been told to fail with, or zero.
int begin_call(const char* name);

}  // namespace plait::test::fake

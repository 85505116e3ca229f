// How a driver that records commands gathers them into batches.
#pragma once

#include <chrono>
#include <cmath>

#include "backend/gpu/gpu_backend.h"
#include "base/arithmetic.h"

namespace plait::gpu {

/// A batch is submitted once it has this many commands, or this much work. Smaller batches start
/// the device sooner, and cost more in submits.
inline constexpr int kMaxCommands = 32;
inline constexpr double kPromptOperations = 0x1p28;

/// With this many in flight, recording waits for the oldest.
inline constexpr std::size_t kMaxBatches = 64;

/// A wait polls for this long before it sleeps, since waking can take over 100 microseconds.
inline constexpr std::chrono::milliseconds kPollingTime{5};

inline double operations_to_copy(std::int64_t bytes) {
  return static_cast<double>(bytes) * kOperationsPerAccess * 4;
}

/// A desktop resets a GPU that spends about two seconds on one batch, so a kernel is cut up into
/// dispatches that take under half a second on a slow device of each kind.
inline std::int64_t blocks_at_once(const Launch& launch, std::int64_t most, bool is_discrete) {
  const double budget = is_discrete ? 0x1p38 : 0x1p34;
  const auto slices = static_cast<std::int64_t>(std::ceil(launch.operations / budget));
  return std::min(ceil_div(launch.blocks, slices), most);
}

}  // namespace plait::gpu

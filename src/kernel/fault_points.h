// The steps at which a device may fail, so that tests can make each of them do so.
#pragma once

#include <atomic>
#include <cstdint>

namespace plait::kernel {

enum class FaultPoint : std::uint8_t { allocation, compile, recording, launch, transfer };

/// Null outside tests. It is called before each such step, and may throw what the step would.
extern std::atomic<void (*)(FaultPoint)> fault_injector;

inline void reach(FaultPoint point) {
  if (auto* injector = fault_injector.load(std::memory_order_relaxed)) injector(point);
}

}  // namespace plait::kernel

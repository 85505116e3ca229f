#include "kernel/fault_points.h"

namespace plait::kernel {

std::atomic<void (*)(FaultPoint)> fault_injector = nullptr;

}  // namespace plait::kernel

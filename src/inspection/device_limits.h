// How fast a device can go: the best that plait's own kernels do on it, by a profile's clock. Each
// is measured when it is first asked for, and is zero if there is no room for that.
#pragma once

#include <string>

#include "plait/device.h"

namespace plait::inspection {

struct Limit {
  double rate = 0;     // Of bytes or operations, each second.
  std::string method;  // As in "copying 256 MB".
};

Limit memory_limit(Device device);
Limit arithmetic_limit(Device device, DType dtype, bool allows_tf32);

/// The seconds that a kernel of one element takes.
double shortest_kernel(Device device);

}  // namespace plait::inspection

// How processes that run on one machine divide it. The user's own settings come first.
#pragma once

#include "plait/device.h"

namespace plait::runtime {

struct Share {
  int rank = 0;  // Among those on this machine.
  int ranks = 1;
  int allowed_cores = 0;  // Those that it may run on,
  int own_cores = 0;      // and its part of them.
};

/// Sets the number of threads, and makes the default device the GPU that falls to this rank.
void take_share(const Share& share);

/// How many of this machine's ranks use the device's memory, if each uses the one that it got.
int ranks_sharing(Device device);

}  // namespace plait::runtime

#pragma once

#include <memory>

#include "base/function_ref.h"
#include "distributed/transport.h"

namespace plait::distributed {

inline bool is_cuda(Device device) { return device.backend() == "cuda"; }

/// Gives every rank each one's bytes, in order, in the host's memory.
using Gather = FunctionRef<void(const void* own, void* all, std::int64_t bytes)>;

/// NCCL among ranks that all call this, on plait's stream. It is null for all of them if two share
/// a GPU, which NCCL refuses, or if one has no NCCL. It must be kept until the process ends.
std::unique_ptr<Transport> open_nccl(Device device, int rank, int size, Gather gather);

}  // namespace plait::distributed

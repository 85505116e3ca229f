// Reads that leave the caller free until the value is needed.
#pragma once

#include <future>

#include "plait/tensor.h"

namespace plait {

/// The values that `x` has now, on the CPU and with no gradient. They are computed and downloaded
/// while the caller goes on, and `get` throws what a read would. A future that is dropped waits.
std::future<Tensor> read_async(Tensor x);

}  // namespace plait

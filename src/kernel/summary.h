// What a kernel does and costs, for `stats` and `explain`.
#pragma once

#include <cstdint>
#include <string>

#include "kernel/scatter.h"

namespace plait::kernel {

std::int64_t bytes_written(const Program& program);
std::int64_t bytes_written(const Contraction& contraction);
std::int64_t bytes_written(const Scatter& scatter);

/// A line with the kernel's shape, bytes and operations; for a Program, then a listing.
std::string describe(const Program& program);
std::string describe(const Contraction& contraction);
std::string describe(const Scatter& scatter);

}  // namespace plait::kernel

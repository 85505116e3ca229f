#pragma once

#include <cstdint>

#include "base/arithmetic.h"
#include "kernel/program.h"

namespace plait::cpu {

/// The result of a smaller copy is better left in the cache, which the interpreter does.
inline constexpr std::int64_t kLeastPermutedBytes = 16 * kMiB;

/// Runs a program that only copies `least_bytes` or more to another order of axes. False, and
/// nothing is done, for any other, or if neighbours do not come in runs on both sides.
bool try_permutation(const kernel::Program& program,
                     std::int64_t least_bytes = kLeastPermutedBytes);

}  // namespace plait::cpu

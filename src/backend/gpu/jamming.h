#pragma once

#include <optional>

#include "kernel/program.h"

namespace plait::gpu {

/// Unroll and jam, for a large reduction whose rows all run over the same elements, as one over all
/// pairs does: each row of the result does several of the program's, and loads those elements once.
/// Nothing for any other program.
std::optional<kernel::Program> jammed(const kernel::Program& program);

}  // namespace plait::gpu

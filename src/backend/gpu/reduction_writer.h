// The body of a kernel that reduces.
#pragma once

#include <vector>

#include "backend/gpu/value_writer.h"

namespace plait::gpu {

/// The dtypes of what a reduction carries along: a value, or a pair.
std::vector<DType> state_types(const kernel::Program& program, kernel::Value reduction, bool wide);

void write_reductions(Source& out, ValueWriter& values, const Limits& limits,
                      const kernel::Program& program, const Schedule& schedule,
                      const kernel::Stages& stages);

}  // namespace plait::gpu

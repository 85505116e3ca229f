// The source and the arguments of the kernel that runs a Program.
#pragma once

#include <string>

#include "backend/gpu/arguments.h"
#include "backend/gpu/schedule.h"

namespace plait::gpu {

/// The bytes in which a split schedule keeps each part's results.
std::int64_t partials_bytes(const kernel::Program& program, const Schedule& schedule);

/// `pass` and `partials` matter to a split schedule alone.
void collect_arguments(Arguments& arguments, const kernel::Program& program,
                       const Schedule& schedule, int pass, kernel::Memory partials);

std::string emit_program(const Dialect& dialect, const Limits& limits, const Arguments& arguments,
                         const kernel::Program& program, const Schedule& schedule);

}  // namespace plait::gpu

// Fused attention, which keeps one tile of scores at a time on each thread.
#pragma once

#include "backend/cpu/interpreter.h"
#include "kernel/attention.h"

namespace plait::cpu::attention {

void run(const kernel::Attention& kernel, Interpreter& interpreter);

}  // namespace plait::cpu::attention

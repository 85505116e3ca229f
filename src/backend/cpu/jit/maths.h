#pragma once

#include "backend/cpu/jit/vector_code.h"
#include "kernel/op.h"

namespace plait::cpu::jit {

/// Whether `op` is one of plait's own float32 functions, which loops compute in line.
bool is_inlined(kernel::Op op);

/// Adds the nodes of such a function.
Id inline_maths(VectorCode& code, kernel::Op op, Id x);

}  // namespace plait::cpu::jit

// The extensions of x86-64 for products of narrow numbers. They are defined for it alone.
#pragma once

#include <optional>

#include "backend/cpu/simd/microkernel.h"

namespace plait::cpu {

bool has_avx512_bfloat16();
bool has_avx512_vnni();

/// AMX, for bfloat16 or for bytes, if the processor has it and the system allows it.
std::optional<Microkernel> find_matrix_unit(DType a, DType b);

}  // namespace plait::cpu

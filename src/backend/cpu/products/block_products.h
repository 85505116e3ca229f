#pragma once

#include "backend/cpu/code_cache.h"
#include "kernel/backend.h"

namespace plait::cpu {

/// Multiplies by quantised weights without writing them out: one row exactly, or any number that
/// may be rounded to int8. False, and nothing is done, for any other product.
bool try_block_product(const kernel::Contraction& given, CodeCache& cache,
                       kernel::Workspace workspace);

}  // namespace plait::cpu

#pragma once

#include "backend/cpu/products/formula.h"
#include "kernel/contraction.h"

namespace plait::cpu {

/// Multiplies a few rows by a matrix, or a batch of each, and reads the matrix once without packing
/// it. False, and nothing is done, if there are more rows or the matrix's runs are too short.
bool try_few_rows(const kernel::Contraction& given, CodeCache& cache);

}  // namespace plait::cpu

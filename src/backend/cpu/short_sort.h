#pragma once

#include "kernel/sort.h"

namespace plait::cpu {

/// Sorts the values of many short rows of 32-bit or 64-bit numbers. For any other sort it does
/// nothing, and returns false.
bool try_short_sort(const kernel::Sort& sort);

}  // namespace plait::cpu

// Sorting keys of one or two bytes, which are counted or, in a shorter row, widened.
#pragma once

#include "kernel/sort.h"

namespace plait::cpu {

/// The working memory that a row takes, or none.
std::int64_t narrow_sort_bytes(const kernel::Sort& sort);

void sort_narrow_row(const kernel::Sort& sort, std::int64_t row, void* spare);

}  // namespace plait::cpu

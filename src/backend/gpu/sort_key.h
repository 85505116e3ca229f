// Values as unsigned numbers of the same order, for sorting.
#pragma once

#include <string_view>

#include "backend/gpu/source.h"
#include "kernel/sort.h"

namespace plait::gpu {

/// The unsigned dtype of the same size. Elements travel as such words, so each keeps its bits.
DType word_of(DType dtype);

/// Declares `key`, which has a word's width and ascends in the order of the sort. All NaNs have
/// one key, and so do both zeros.
void declare_key(Source& out, const kernel::Sort& sort, std::string_view word);

}  // namespace plait::gpu

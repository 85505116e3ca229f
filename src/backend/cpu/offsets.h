#pragma once

#include <cstdint>
#include <span>

#include "base/layout.h"

namespace plait::cpu {

/// Where some consecutive rows, or columns, of a matrix lie.
using Offsets = std::span<const std::int64_t>;

/// Fills `table` with the positions of the elements of `layout` from `first` on.
Offsets fill_offsets(std::span<std::int64_t> table, const Layout& layout, std::int64_t first);

}  // namespace plait::cpu

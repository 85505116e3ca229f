// The loops that fill a table of addresses.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/offsets.h"

namespace plait::cpu {

/// A number for each place in a row-major table: `start + rows[i] + columns[j]`.
struct Grid {
  std::int64_t start;
  Offsets rows;
  Offsets columns;
};

/// Sets each place to the address of the element, of `size` bytes, that `positions` gives.
void fill_addresses(const std::byte** table, const Grid& positions, const std::byte* memory,
                    int size);

/// Sets to `other` the places whose coordinate is negative or reaches `extent`.
void replace_outside(const std::byte** table, const Grid& coordinates, std::int64_t extent,
                     const std::byte* other);

}  // namespace plait::cpu

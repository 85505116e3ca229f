// The compiler vectorises these, once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/address_loops.cpp"
#include "backend/cpu/simd/address_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Addresses are numbers here, since those outside the bounds may be outside the buffer too.
void fill(std::uintptr_t* HWY_RESTRICT table, const Grid grid, std::uintptr_t memory, int shift) {
  for (const std::int64_t row : grid.rows) {
    const std::uintptr_t first = memory + ((grid.start + row) << shift);
    for (const std::int64_t column : grid.columns) *table++ = first + (column << shift);
  }
}

void replace(std::uintptr_t* HWY_RESTRICT table, const Grid grid, std::uint64_t extent,
             std::uintptr_t other) {
  std::int64_t low = grid.columns[0];
  std::int64_t high = low;
  for (const std::int64_t column : grid.columns) {
    low = std::min(low, column);
    high = std::max(high, column);
  }
  for (const std::int64_t row : grid.rows) {
    const auto first = static_cast<std::uint64_t>(grid.start + row);
    if (first + low >= extent || first + high >= extent) {
      for (std::size_t j = 0; j < grid.columns.size(); ++j)
        table[j] = first + grid.columns[j] < extent ? table[j] : other;
    }
    table += grid.columns.size();
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(fill);
HWY_EXPORT(replace);

void fill_addresses(const std::byte** table, const Grid& positions, const std::byte* memory,
                    int size) {
  HWY_DYNAMIC_DISPATCH(fill)(reinterpret_cast<std::uintptr_t*>(table), positions,
                             reinterpret_cast<std::uintptr_t>(memory),
                             std::countr_zero(static_cast<unsigned>(size)));
}

void replace_outside(const std::byte** table, const Grid& coordinates, std::int64_t extent,
                     const std::byte* other) {
  HWY_DYNAMIC_DISPATCH(replace)(reinterpret_cast<std::uintptr_t*>(table), coordinates, extent,
                                reinterpret_cast<std::uintptr_t>(other));
}

}  // namespace plait::cpu
#endif

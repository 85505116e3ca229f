// Copying blocks of strided operands into the order that the microkernel reads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "backend/cpu/simd/simd.h"
#include "base/half.h"
#include "base/layout.h"

namespace plait::cpu {

/// Where some consecutive rows, or columns, of a matrix lie.
using Offsets = std::span<const std::int64_t>;

/// Fills `table` with the positions of the elements of `layout` from `first` on.
Offsets fill_offsets(std::span<std::int64_t> table, const Layout& layout, std::int64_t first);

/// The distance between neighbours, if it is the same for all.
std::optional<std::int64_t> even_stride(Offsets offsets);

/// How a packed block lies. Its columns are in panels, and each panel is stored row by row.
struct Packed {
  std::int64_t pitch;
  std::int64_t panel_width = std::int64_t{1} << 62;
  std::int64_t panel_stride = 0;

  /// Calls `each(j, where column j begins)`.
  template <class Each>
  void for_columns(std::int64_t count, const Each& each) const {
    for (std::int64_t first = 0, start = 0; first < count;
         first += panel_width, start += panel_stride) {
      for (std::int64_t j = first; j < std::min(count, first + panel_width); ++j)
        each(j, start + j - first);
    }
  }
};

/// Packs elements of 4 or 8 bytes as they are, in whatever runs the offsets have.
void pack_words(std::byte* to, Packed packed, const std::byte* from, Offsets rows, Offsets columns,
                int itemsize);

template <class To, class From>
To widen(From value) {
  if constexpr (std::same_as<From, Float16>) {
    return widen_float16(value.bits);
  } else if constexpr (std::same_as<From, BFloat16>) {
    return widen_bfloat16(value.bits);
  } else {
    return value;
  }
}

/// Element (i, j) is from[rows[i] + columns[j]].
template <class To, class From>
void pack(To* to, Packed packed, const From* from, Offsets rows, Offsets columns) {
  if constexpr (std::same_as<To, From>) {
    pack_words(reinterpret_cast<std::byte*>(to), packed, reinterpret_cast<const std::byte*>(from),
               rows, columns, sizeof(To));
  } else {
    const bool is_run = even_stride(columns) == 1;
    for (const std::int64_t row : rows) {
      const From* start = from + row + columns[0];
      if (is_run) {
        packed.for_columns(std::ssize(columns),
                           [&](auto j, auto at) { to[at] = widen<To>(start[j]); });
      } else {
        packed.for_columns(std::ssize(columns),
                           [&](auto j, auto at) { to[at] = widen<To>(from[row + columns[j]]); });
      }
      to += packed.pitch;
    }
  }
}

/// Packs each complex x + iy as the real block [[x, y], [-y, x]], so that a real product with
/// interleaved A gives interleaved C. The offsets alternate between real and imaginary parts.
template <class T>
void pack_complex(T* to, Packed packed, const T* from, Offsets rows, Offsets columns) {
  for (std::size_t i = 0; i < rows.size(); i += 2, to += 2 * packed.pitch) {
    packed.for_columns(std::ssize(columns), [&](std::int64_t j, std::int64_t at) {
      const T* value = from + rows[i] + columns[j & ~1];
      to[at] = value[j & 1];
      to[packed.pitch + at] = (j & 1) == 0 ? -value[1] : value[0];
    });
  }
}

}  // namespace plait::cpu

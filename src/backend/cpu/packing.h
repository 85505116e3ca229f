// Copying blocks of strided operands into the order that the microkernel reads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "backend/cpu/simd/simd.h"
#include "base/half.h"
#include "base/layout.h"

namespace plait::cpu {

/// Where some consecutive rows, or columns, of a matrix lie.
using Offsets = std::span<const std::int64_t>;

/// Fills `table` with the positions of the elements of `layout` from `first` on.
inline Offsets fill_offsets(std::span<std::int64_t> table, const Layout& layout,
                            std::int64_t first) {
  const std::int64_t run = layout.rank() == 0 ? 1 : layout.shape.back();
  const std::int64_t stride = layout.rank() == 0 ? 0 : layout.strides.back();
  for (auto out = table.begin(); out != table.end();) {
    const std::int64_t count = std::min(run - first % run, table.end() - out);
    const std::int64_t start = position_of(layout, first);
    for (std::int64_t i = 0; i < count; ++i) *out++ = start + i * stride;
    first += count;
  }
  return table;
}

/// The distance between neighbours, if it is the same for all.
inline std::optional<std::int64_t> even_stride(Offsets offsets) {
  const std::int64_t stride = offsets.size() > 1 ? offsets[1] - offsets[0] : 1;
  bool even = true;
  for (std::size_t i = 2; i < offsets.size(); ++i) even &= offsets[i] - offsets[i - 1] == stride;
  return even ? std::optional(stride) : std::nullopt;
}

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

/// to[i * pitch + j] = from[rows[i] + columns[j]]
template <class To, class From>
void pack(To* to, std::int64_t pitch, const From* from, Offsets rows, Offsets columns) {
  const auto along_row = even_stride(columns);
  if constexpr (std::same_as<To, From>) {
    if (const auto down = even_stride(rows); down && along_row) {
      find_copy_box(sizeof(To))(reinterpret_cast<std::byte*>(to),
                                reinterpret_cast<const std::byte*>(from + rows[0] + columns[0]),
                                std::array{CopyAxis{std::ssize(rows), pitch, *down},
                                           CopyAxis{std::ssize(columns), 1, *along_row}});
      return;
    }
  }
  for (const std::int64_t row : rows) {
    if (along_row == 1) {
      std::transform(from + row + columns[0], from + row + columns.back() + 1, to, widen<To, From>);
    } else {
      std::ranges::transform(columns, to,
                             [&](auto column) { return widen<To>(from[row + column]); });
    }
    to += pitch;
  }
}

/// Packs each complex x + iy as the real block [[x, y], [-y, x]], so that a real product with
/// interleaved A gives interleaved C. The offsets alternate between real and imaginary parts.
template <class T>
void pack_complex(T* to, std::int64_t pitch, const T* from, Offsets rows, Offsets columns) {
  for (std::size_t i = 0; i < rows.size(); i += 2, to += 2 * pitch) {
    for (std::size_t j = 0; j < columns.size(); j += 2) {
      const T* value = from + rows[i] + columns[j];
      to[j] = to[pitch + j + 1] = value[0];
      to[j + 1] = value[1];
      to[pitch + j] = -value[1];
    }
  }
}

}  // namespace plait::cpu

// Transposition in registers. Highway includes this once for each instruction set.
#if defined(PLAIT_TRANSPOSES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_TRANSPOSES_INL_H
#undef PLAIT_TRANSPOSES_INL_H
#else
#define PLAIT_TRANSPOSES_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "backend/cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The elements of a 128-bit block, within which lanes are cheap to shuffle.
template <class T>
constexpr int kSquare = HWY_TARGET == HWY_SCALAR ? 1 : 16 / sizeof(T);

/// Wider vectors take as many shuffles for each element, and read from more lines at once.
template <class T>
constexpr int kWide = hn::MaxLanes(hn::CappedTag<T, sizeof(T) == 1 ? 16 : 32 / sizeof(T)>());

/// Block b of the result is at `place(first + b * kSquare)`.
template <class D, class Place>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const Place& place, int first) {
  constexpr int kCount = hn::MaxLanes(D());
  if constexpr (kCount <= kSquare<hn::TFromD<D>>) {
    return LoadU(tag, place(first));
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return Combine(tag, load_blocks(half, place, first + kCount / 2),
                   load_blocks(half, place, first));
#endif
  }
}

/// Reads `kSquare` neighbours at `place(j)` for each lane j. Vector i has the i-th of each.
template <class D, class Place>
HWY_INLINE auto load_transposed(D tag, const Place& place) {
  constexpr int n = kSquare<hn::TFromD<D>>;
  std::array<hn::Vec<D>, n> rows;
#pragma GCC unroll 16
  for (int i = 0; i < n; ++i) rows[i] = load_blocks(tag, place, i);
#if HWY_TARGET != HWY_SCALAR
  // Interleaving the first half of the rows with the second, log2(n) times, transposes a square.
#pragma GCC unroll 4
  for (int round = 1; round < n; round *= 2) {
    const auto old = rows;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < n / 2; ++i) {
      rows[2 * i] = InterleaveLower(tag, old[i], old[i + n / 2]);
      rows[2 * i + 1] = InterleaveUpper(tag, old[i], old[i + n / 2]);
    }
  }
#endif
  return rows;
}

struct DoNothing {
  void operator()() const {}
};

/// It goes by blocks of whole lines on both sides, since the lines of either may share a cache set.
/// Ragged edges overlap what is before them.
template <class T, std::int64_t lanes, class Row, class Column, class Meanwhile>
HWY_INLINE void transpose_in_vectors(std::int64_t rows, std::int64_t columns, Row row,
                                     Column column, const Meanwhile& meanwhile) {
  const hn::CappedTag<T, lanes> tag;
  constexpr std::int64_t kInLine = kLine / sizeof(T);
  for (std::int64_t band = 0; band < columns; band += kInLine) {
    for (std::int64_t top = 0; top < rows; top += kInLine) {
      const std::int64_t bottom = std::min(top + kInLine, rows);
      for (std::int64_t left = band; left < std::min(band + kInLine, columns); left += lanes) {
        const std::int64_t j = std::min(left, columns - lanes);
        std::array<const T*, lanes> starts;
        for (int lane = 0; lane < lanes; ++lane) starts[lane] = column(j + lane);
        for (std::int64_t next = top; next < bottom; next += kSquare<T>) {
          const std::int64_t i = std::min(next, rows - kSquare<T>);
          meanwhile();
          const auto vectors = load_transposed(tag, [&](int lane) { return starts[lane] + i; });
          for (int r = 0; r < kSquare<T>; ++r) StoreU(vectors[r], tag, row(i + r) + j);
        }
      }
    }
  }
}

/// Sets `row(i)[j]` to `column(j)[i]`, and calls `meanwhile` for each `kSquare * kWide` elements.
template <class Row, class Column, class Meanwhile = DoNothing>
HWY_INLINE void transpose(std::int64_t rows, std::int64_t columns, Row row, Column column,
                          const Meanwhile& meanwhile = {}) {
  using T = std::remove_pointer_t<decltype(row(0))>;
  if (rows >= kSquare<T> && columns >= kWide<T>)
    return transpose_in_vectors<T, kWide<T>>(rows, columns, row, column, meanwhile);
  if constexpr (kWide<T> > kSquare<T>) {
    if (rows >= kSquare<T> && columns >= kSquare<T>)
      return transpose_in_vectors<T, kSquare<T>>(rows, columns, row, column, meanwhile);
  }
  if (rows < columns) {
    for (std::int64_t i = 0; i < rows; ++i) {
      T* const to = row(i);
      for (std::int64_t j = 0; j < columns; ++j) to[j] = column(j)[i];
    }
    return;
  }
  for (std::int64_t j = 0; j < columns; ++j) {
    const T* const from = column(j);
    for (std::int64_t i = 0; i < rows; ++i) row(i)[j] = from[i];
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

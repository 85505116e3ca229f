// A sort of a few vectors that has no branch. Highway includes this once for each instruction set.
#if defined(PLAIT_REGISTER_SORT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_REGISTER_SORT_INL_H
#undef PLAIT_REGISTER_SORT_INL_H
#else
#define PLAIT_REGISTER_SORT_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <utility>

#include "backend/cpu/simd/sorting_network.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The vectors are the rows of a table. Its columns are sorted and then merged in pairs, as in a
/// bitonic sort. In that order most comparisons are between whole rows, and need no shuffle.
template <class Key, int kRows>
class RegisterSort {
 public:
  using Tag = hn::ScalableTag<Key>;
  using Vector = hn::Vec<Tag>;
  using Rows = std::array<Vector, kRows>;
  static constexpr int kLanes = hn::MaxLanes(Tag());

  /// Sorts `kRows * kLanes` keys.
  static void sort(Key* keys) {
    Rows rows;
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) rows[i] = LoadU(Tag(), keys + i * kLanes);
    sort(rows);
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) StoreU(rows[i], Tag(), keys + i * kLanes);
  }

  static HWY_INLINE void sort(Rows& rows) {
#pragma GCC unroll 64
    for (const Comparator pair : kColumnNetwork) order(rows[pair.low], rows[pair.high]);
    merge_columns<1>(rows);
    interleave<kRows>(rows);
  }

 private:
  static constexpr auto kColumnNetwork = [] {
    constexpr int kCount = [] {
      int count = 0;
      for_each_comparator(kRows, [&](Comparator /*pair*/) { ++count; });
      return count;
    }();
    std::array<Comparator, kCount> network{};
    for_each_comparator(kRows, [&, i = 0](Comparator pair) mutable { network[i++] = pair; });
    return network;
  }();

  /// Lane `i` of the result is lane `source(i)` of `a` and `b` together. The compiler picks the
  /// cheapest instruction for that, which Highway's table lookup would not.
  template <auto source, int... kLane>
  static HWY_INLINE Vector shuffle(Vector a, Vector b,
                                   std::integer_sequence<int, kLane...> /*all*/) {
    using Lanes [[gnu::vector_size(sizeof(Vector))]] = Key;
    return Vector{reinterpret_cast<decltype(a.raw)>(__builtin_shufflevector(
        reinterpret_cast<Lanes>(a.raw), reinterpret_cast<Lanes>(b.raw), source(kLane)...))};
  }
  static constexpr std::make_integer_sequence<int, kLanes> kAll{};

  template <int kBits>
  static HWY_INLINE Vector flip_lanes(Vector v) {
    return shuffle<[](int i) { return i ^ kBits; }>(v, v, kAll);
  }

  /// Takes the lanes whose number has this bit from `set`.
  template <int kBit>
  static HWY_INLINE Vector blend(Vector clear, Vector set) {
    return shuffle<[](int i) { return (i & kBit) != 0 ? kLanes + i : i; }>(clear, set, kAll);
  }

  template <int kFirst>
  static HWY_INLINE Vector zip(Vector a, Vector b) {
    return shuffle<[](int i) { return kFirst + i / 2 + i % 2 * kLanes; }>(a, b, kAll);
  }

  static HWY_INLINE void order(Vector& low, Vector& high) {
    const Vector least = Min(low, high);
    high = Max(low, high);
    low = least;
  }

  /// Each `kColumns` neighbouring columns are one sorted run.
  template <int kColumns>
  static HWY_INLINE void merge_columns(Rows& rows) {
    if constexpr (kColumns < kLanes) {
      // Each key meets its mirror image in the other run.
      constexpr int kMirror = 2 * kColumns - 1;
#pragma GCC unroll 8
      for (int i = 0; 2 * i < kRows; ++i) {
        Vector low = rows[i];
        Vector high = flip_lanes<kMirror>(rows[kRows - 1 - i]);
        order(low, high);
        rows[kRows - 1 - i] = flip_lanes<kMirror>(blend<kColumns>(high, low));
        rows[i] = blend<kColumns>(low, high);
      }
#pragma GCC unroll 16
      for (Vector& row : rows) row = order_lanes<kColumns / 2>(row);
      order_rows<kRows / 2>(rows);
      merge_columns<2 * kColumns>(rows);
    }
  }

  /// Compares those that are so far apart, then half as far, and so on.
  template <int kDistance>
  static HWY_INLINE Vector order_lanes(Vector row) {
    if constexpr (kDistance > 0) {
      Vector other = flip_lanes<kDistance>(row);
      order(row, other);
      return order_lanes<kDistance / 2>(blend<kDistance>(row, other));
    }
    return row;
  }

  template <int kDistance>
  static HWY_INLINE void order_rows(Rows& rows) {
    if constexpr (kDistance > 0) {
#pragma GCC unroll 16
      for (int i = 0; i < kRows; ++i)
        if ((i & kDistance) == 0) order(rows[i], rows[i + kDistance]);
      order_rows<kDistance / 2>(rows);
    }
  }

  /// From the order of the columns to that of memory.
  template <int kWays>
  static HWY_INLINE void interleave(Rows& rows) {
    if constexpr (kWays > 1) {
      const Rows given = rows;
#pragma GCC unroll 8
      for (int i = 0; i < kRows / 2; ++i) {
        rows[2 * i] = zip<0>(given[i], given[i + kRows / 2]);
        rows[2 * i + 1] = zip<kLanes / 2>(given[i], given[i + kRows / 2]);
      }
      interleave<kWays / 2>(rows);
    }
  }
};

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Values as unsigned keys of the same order, and the sort of those on one thread.
#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>

#include "backend/cpu/simd/simd.h"

namespace plait::cpu {

/// Up to this length, ranking every key among the others costs less than starting Highway's sort.
inline constexpr std::int64_t kShortRow = 48;

template <class T>
class Keys {
 public:
  using Key = hwy::MakeUnsigned<T>;

  explicit Keys(bool descending) : flip_(descending ? ~Key{0} : 0) {}

  Key of(T value) const {
    const auto bits = std::bit_cast<Key>(value);
    if constexpr (std::floating_point<T>) {
      // A negative number has all of its bits flipped, and any other its sign.
      const Key flipped = bits ^ (-(bits >> (8 * sizeof(T) - 1)) | kSign);
      return (std::isnan(value) ? ~Key{0} : flipped) ^ flip_;
    }
    return bits ^ (std::is_signed_v<T> ? kSign : 0) ^ flip_;
  }

  T value_of(Key key) const {
    key ^= flip_;
    if constexpr (std::floating_point<T>)
      return std::bit_cast<T>((key & kSign) != 0 ? key ^ kSign : ~key);
    return std::bit_cast<T>(key ^ (std::is_signed_v<T> ? kSign : 0));
  }

 private:
  static constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  Key flip_;
};

template <class Key>
void sort_by_rank(Key* keys, int count) {
  std::array<Key, kShortRow> given;
  std::copy_n(keys, count, given.begin());
  for (int i = 0; i < count; ++i) {
    int rank = 0;
    for (int j = 0; j < count; ++j) rank += j < i ? given[j] <= given[i] : given[j] < given[i];
    keys[rank] = given[i];
  }
}

class KeySorter {
 public:
  template <class Key>
  void operator()(Key* keys, std::int64_t count) const {
    // Without SIMD, Highway falls back on a slower sort than the standard one, or has none.
    if (count > kShortRow && has_vectors_) {
      sorter_(keys, count, hwy::SortAscending());
      return;
    }
    count <= kShortRow ? sort_by_rank(keys, static_cast<int>(count))
                       : std::sort(keys, keys + count);
  }

  /// Words from this one on, and within so many bits of it, are the bits of normal doubles.
  static constexpr std::uint64_t kLeastDistinct = std::uint64_t{1} << 60U;
  static constexpr int kDistinctBits = 62;

  /// Sorts such words as doubles, for which AVX2 has a minimum and a maximum. They must all differ:
  /// among many equal floats, Highway 1.0 finds the next one down by subtracting epsilon.
  void sort_distinct(std::span<std::uint64_t> words) const {
    if (std::ssize(words) > kShortRow && has_vectors_) {
      sorter_(reinterpret_cast<double*>(words.data()), words.size(), hwy::SortAscending());
    } else {
      (*this)(words.data(), std::ssize(words));
    }
  }

 private:
  hwy::Sorter sorter_;
  bool has_vectors_ = instruction_set() != "baseline";
};

/// The `i`-th of a sample of `count` places. The golden ratio's multiples fall in with no period
/// that the data may have.
inline std::int64_t sampled_place(std::uint64_t i, std::int64_t count) {
  return static_cast<std::int64_t>(i * 0x9e3779b97f4a7c15 % count);
}

}  // namespace plait::cpu

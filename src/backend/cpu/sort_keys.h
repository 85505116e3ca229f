// Values as unsigned keys of the same order, and what the sorts of those share.
#pragma once

#include <hwy/base.h>

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "base/interrupt.h"
#include "kernel/sort.h"

namespace plait::cpu {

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

inline Interrupt interrupt_for(const kernel::Sort& sort) {
  constexpr double kAdditionsPerKey = 30;
  return Interrupt::for_work(static_cast<double>(sort.rows * sort.length) * kAdditionsPerKey);
}

/// Up to this length, ranking each key among the others is the quickest stable sort.
inline constexpr int kMaxRanked = 10;

/// Calls `place(position, rank)` for each of a row's keys.
template <class KeyAt, class Place>
void rank_keys(int length, const KeyAt& key_at, const Place& place) {
  std::array<decltype(key_at(0)), kMaxRanked> keys;
  std::array<int, kMaxRanked> ranks{};
  for (int i = 0; i < length; ++i) keys[i] = key_at(i);
  for (int i = 0; i < length; ++i) {
    int rank = ranks[i];
    for (int later = i + 1; later < length; ++later) {
      const int is_less = keys[later] < keys[i] ? 1 : 0;
      rank += is_less;
      ranks[later] += 1 - is_less;
    }
    place(i, rank);
  }
}

/// The `i`-th of a sample of `count` places. The golden ratio's multiples fall in with no period
/// that the data may have.
inline std::int64_t sampled_place(std::uint64_t i, std::int64_t count) {
  return static_cast<std::int64_t>(i * 0x9e3779b97f4a7c15 % count);
}

}  // namespace plait::cpu

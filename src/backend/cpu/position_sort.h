// A stable argsort. Each position is packed into one word under the leading bits of its key, and
// the words are sorted. Those whose leading bits tie are then sorted again by the next ones.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backend/cpu/buckets.h"
#include "backend/cpu/simd/quicksort.h"
#include "backend/cpu/sort_keys.h"
#include "backend/cpu/thread_pool.h"

namespace plait::cpu {

template <class T>
class PositionSort {
 public:
  /// `values` and `positions` are as long as the row.
  PositionSort(std::span<const T> row, Keys<T> keys, T* values, std::span<std::uint64_t> positions)
      : row_(row.data()),
        keys_(keys),
        values_(values),
        words_(positions),
        position_bits_(std::bit_width(row.size())) {}

  void run() const {
    if (words_.size() <= kMaxRanked) {
      return rank_keys(
          words_.size(), [&](int i) { return key_at(i); },
          [&](int i, int rank) {
            values_[rank] = row_[i];
            words_[rank] = i;
          });
    }
    sort(words_, std::identity());
    unpack(words_);
  }

  /// The same on all threads.
  void run_shared() const {
    const std::int64_t length = std::ssize(words_);
    const int threads = thread_count();
    std::vector<Bounds> shares(threads);
    parallel_for(threads, [&](std::int64_t share) {
      const std::int64_t start = length * share / threads;
      shares[share] = bounds_of(length * (share + 1) / threads - start,
                                [start](std::uint64_t i) { return start + i; });
    });
    const Packing packing = packing_for({std::ranges::min(shares, {}, &Bounds::low).low,
                                         std::ranges::max(shares, {}, &Bounds::high).high});
    std::vector<std::int64_t> starts =
        deal_into_buckets(words_.data(), length,
                          [*this, packing](std::int64_t i) { return packing.word(key_at(i), i); });
    const auto for_buckets = [&](const auto& work) {
      parallel_for(std::ssize(starts) - 1, [&](std::int64_t i) {
        work(words_.subspan(starts[i], starts[i + 1] - starts[i]));
      });
    };
    for_buckets(sort_words);

    // Words that tie must be in one bucket.
    for (std::int64_t& start : starts) {
      if (start == 0 || packing.dropped_bits == 0) continue;
      start =
          std::ranges::upper_bound(words_, words_[start - 1] | position_mask()) - words_.begin();
    }
    for_buckets([&](Words bucket) {
      if (packing.dropped_bits > 0) break_ties(bucket);
      unpack(bucket);
    });
  }

 private:
  using Key = typename Keys<T>::Key;
  using Words = std::span<std::uint64_t>;

  /// Words from this one on, and within so many bits of it, are the bits of normal doubles.
  static constexpr std::uint64_t kLeastWord = std::uint64_t{1} << 60U;
  static constexpr int kWordBits = 62;

  static void sort_words(Words words) {
    quicksort(std::span(reinterpret_cast<double*>(words.data()), words.size()));
  }

  struct Bounds {
    Key low;
    Key high;
  };

  struct Packing {
    std::uint64_t word(std::uint64_t key, std::uint64_t position) const {
      return kLeastWord + ((key - least_key) >> dropped_bits << position_bits | position);
    }

    std::uint64_t least_key;
    int dropped_bits;
    int position_bits;
  };

  /// Adding zero makes a negative zero positive.
  Key key_at(std::uint64_t position) const { return keys_.of(row_[position] + T{0}); }
  std::uint64_t position_mask() const { return (std::uint64_t{1} << position_bits_) - 1; }

  Bounds bounds_of(std::size_t count, const auto& position_at) const {
    Key low = ~Key{0};
    Key high = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Key key = key_at(position_at(i));
      low = std::min(low, key);
      high = std::max(high, key);
    }
    return {low, high};
  }

  Packing packing_for(Bounds bounds) const {
    const int bits = static_cast<int>(std::bit_width(bounds.high - bounds.low)) + position_bits_;
    return {bounds.low, std::max(bits - kWordBits, 0), position_bits_};
  }

  /// Fills `words` with those of each `position_at(i)`, in the order of their whole keys.
  /// Each round of `break_ties` takes more of the 64 bits, so the recursion is shallow.
  void sort(Words words, const auto& position_at) const {
    const PositionSort own = *this;  // A copy, which no store could change.
    const Packing packing = packing_for(bounds_of(words.size(), position_at));
    for (std::size_t i = 0; i < words.size(); ++i)
      words[i] = packing.word(own.key_at(position_at(i)), position_at(i));
    sort_words(words);
    if (packing.dropped_bits > 0) break_ties(words);
  }

  void break_ties(Words words) const {
    const std::uint64_t mask = position_mask();
    const auto tie = [mask](std::uint64_t a, std::uint64_t b) { return (a ^ b) <= mask; };
    const auto key_of = [&](std::uint64_t word) { return key_at(word & mask); };
    for (auto at = words.begin(); (at = std::adjacent_find(at, words.end(), tie)) != words.end();) {
      const Words run(at, std::find_if_not(at, words.end(), std::bind_front(tie, *at)));
      at += std::ssize(run);
      if (!std::ranges::is_sorted(run, {}, key_of))
        sort(run, [run, mask](std::size_t i) { return run[i] & mask; });
    }
  }

  void unpack(Words words) const {
    const std::uint64_t mask = position_mask();
    const T* const row = row_;
    T* values = values_ + (words.data() - words_.data());
    for (std::uint64_t& word : words) *values++ = row[word &= mask];
  }

  const T* row_;
  Keys<T> keys_;
  T* values_;
  Words words_;
  int position_bits_;
};

}  // namespace plait::cpu

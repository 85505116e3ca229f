#include "backend/cpu/short_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/sorting_network.h"
#include "backend/cpu/sort_keys.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

/// A network does more comparisons than a quicksort, and longer rows would not stay in L1.
constexpr int kPositionBits = 8;
constexpr std::int64_t kMaxLength = 1 << kPositionBits;

/// With fewer rows, most lanes would be empty.
constexpr std::int64_t kLeastRows = 6;

/// The least that is worth another thread's share, in elements.
constexpr std::int64_t kGrain = 1 << 15;

using Network = std::span<const Comparator>;

/// It is valid until this thread's next call.
Network network_for(unsigned length) {
  thread_local std::vector<Comparator> network;
  thread_local unsigned known_length = 0;
  if (length == known_length) return network;
  known_length = 0;
  network.clear();
  for_each_comparator(length, [](Comparator pair) { network.push_back(pair); });
  known_length = length;
  return network;
}

/// Sorts rows of unsigned keys, as many at a time as fill a cache line.
template <class Key>
class Lanes {
 public:
  static constexpr std::int64_t kRows = kLine / sizeof(Key);

  Lanes(Network network, std::int64_t length) : network_(network), length_(length) {
    std::fill_n(keys_.begin(), length * kRows, 0);
  }

  /// `encode` makes a key of an element's bits, and `decode` undoes that.
  template <class Encode, class Decode>
  void sort(void* to, const void* from, std::int64_t rows, Encode encode, Decode decode) {
    constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);  // Vectors compare signed numbers.
    const CopyBox copy = find_copy_box(sizeof(Key));
    const std::span keys = std::span(keys_).first(length_ * kRows);
    auto* const bytes = reinterpret_cast<std::byte*>(keys.data());
    copy(bytes, static_cast<const std::byte*>(from),
         std::array{CopyAxis{length_, kRows, 1}, CopyAxis{rows, 1, length_}});
    for (Key& key : keys) key = encode(key) ^ kSign;
    run_network(reinterpret_cast<std::make_signed_t<Key>*>(bytes), network_);
    for (Key& key : keys) key = decode(key ^ kSign);
    copy(static_cast<std::byte*>(to), bytes,
         std::array{CopyAxis{rows, length_, 1}, CopyAxis{length_, 1, kRows}});
  }

 private:
  alignas(kLine) std::array<Key, kMaxLength * kRows> keys_;
  Network network_;
  std::int64_t length_;
};

template <class T>
void sort_values(const kernel::Sort& sort, Network network, std::int64_t top, std::int64_t end) {
  using Key = typename Keys<T>::Key;
  const Keys<T> code(sort.descending);
  const T* const from = static_cast<const T*>(sort.from.memory) + sort.from.offset;
  Lanes<Key> lanes(network, sort.length);
  for (; top < end; top += Lanes<Key>::kRows) {
    lanes.sort(
        static_cast<T*>(sort.values) + top * sort.length, from + top * sort.length,
        std::min(Lanes<Key>::kRows, end - top),
        [code](Key bits) { return code.of(std::bit_cast<T>(bits)); },
        [code](Key key) { return std::bit_cast<Key>(code.value_of(key)); });
  }
}

/// A row's keys and positions, in one word each. Keys that span more than 56 bits lose their last
/// few, and are looked at again where the rest tie.
template <class T>
class TaggedRow {
 public:
  TaggedRow(const kernel::Sort& sort, std::int64_t row)
      : code_(sort.descending),
        from_(static_cast<const T*>(sort.from.memory) + sort.from.offset + row * sort.length),
        values_(static_cast<T*>(sort.values) + row * sort.length),
        words_(static_cast<std::uint64_t*>(sort.indices) + row * sort.length, sort.length) {}

  void tag() const {
    std::uint64_t least = 0;
    int shift = kPositionBits;
    if constexpr (sizeof(T) == 8) {
      least = key_at(0);
      std::uint64_t most = least;
      for (std::size_t i = 0; i < words_.size(); ++i) {
        words_[i] = key_at(i);
        least = std::min(least, words_[i]);
        most = std::max(most, words_[i]);
      }
      shift = std::min(shift, std::countl_zero(most - least));
    }
    for (std::size_t i = 0; i < words_.size(); ++i)
      words_[i] = (((sizeof(T) == 8 ? words_[i] : key_at(i)) - least) << shift & ~kPosition) | i;
  }

  /// Once the words are sorted.
  void finish() const {
    if constexpr (sizeof(T) == 8) break_ties();
    for (std::size_t i = 0; i < words_.size(); ++i) values_[i] = from_[words_[i] &= kPosition];
  }

 private:
  static constexpr std::uint64_t kPosition = kMaxLength - 1;

  /// Adding zero makes a negative zero positive.
  std::uint64_t key_at(std::size_t i) const { return code_.of(from_[i] + T{0}); }

  void break_ties() const {
    const auto tie = [](std::uint64_t a, std::uint64_t b) { return (a ^ b) <= kPosition; };
    const auto whole = [&](std::uint64_t word) {
      return std::pair(key_at(word & kPosition), word);
    };
    for (std::span rest = words_; !rest.empty();) {
      const auto first = std::ranges::adjacent_find(rest, tie);
      const auto last =
          std::find_if(first, rest.end(), [&](auto word) { return !tie(*first, word); });
      const std::span tied(first, last);
      if (!std::ranges::is_sorted(tied, {}, whole)) std::ranges::sort(tied, {}, whole);
      rest = {last, rest.end()};
    }
  }

  Keys<T> code_;
  const T* from_;
  T* values_;
  std::span<std::uint64_t> words_;
};

template <class T>
void sort_with_positions(const kernel::Sort& sort, Network network, std::int64_t top,
                         std::int64_t end) {
  Lanes<std::uint64_t> lanes(network, sort.length);
  while (top < end) {
    const std::int64_t rows = std::min(Lanes<std::uint64_t>::kRows, end - top);
    auto* const words = static_cast<std::uint64_t*>(sort.indices) + top * sort.length;
    for (std::int64_t row = 0; row < rows; ++row) TaggedRow<T>(sort, top + row).tag();
    lanes.sort(words, words, rows, std::identity(), std::identity());
    for (std::int64_t row = 0; row < rows; ++row) TaggedRow<T>(sort, top + row).finish();
    top += rows;
  }
}

template <class T>
bool sort_as(const kernel::Sort& sort) {
  const Network network = network_for(sort.length);
  const auto sort_rows = sort.indices == nullptr ? sort_values<T> : sort_with_positions<T>;
  const std::int64_t share = round_up(kGrain / sort.length, Lanes<std::uint32_t>::kRows);
  const Interrupt interrupt = Interrupt::current();
  parallel_for(ceil_div(sort.rows, share), [&](std::int64_t part) {
    interrupt.check();
    sort_rows(sort, network, part * share, std::min((part + 1) * share, sort.rows));
  });
  return true;
}

}  // namespace

bool try_short_sort(const kernel::Sort& sort) {
  if (sort.length > kMaxLength || sort.rows < kLeastRows || sort.selected.count > 0) return false;
  switch (sort.dtype) {
    case int32: return sort_as<std::int32_t>(sort);
    case int64: return sort_as<std::int64_t>(sort);
    case uint32: return sort_as<std::uint32_t>(sort);
    case uint64: return sort_as<std::uint64_t>(sort);
    case float32: return sort_as<float>(sort);
    case float64: return sort_as<double>(sort);
    default: return false;
  }
}

}  // namespace plait::cpu

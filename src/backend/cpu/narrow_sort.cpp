#include "backend/cpu/narrow_sort.h"

#include <array>
#include <functional>
#include <numeric>

#include "backend/cpu/simd/quicksort.h"
#include "backend/cpu/sort_keys.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::cpu {
namespace {

constexpr int kPositionBits = 15;

/// Whether a quicksort costs less than counting, which takes a pass for each byte of a key.
bool is_compared(std::int64_t length, int key_bytes) {
  return length <= (key_bytes == 1 ? 200 : 1 << kPositionBits);
}

template <class Word, bool is_float>
class RowSorter {
 public:
  RowSorter(const kernel::Sort& sort, std::int64_t row)
      : length_(sort.length),
        from_(static_cast<const Word*>(sort.from.memory) + sort.from.offset + row * length_),
        values_(static_cast<Word*>(sort.values) + row * length_),
        indices_(sort.indices == nullptr
                     ? nullptr
                     : static_cast<std::int64_t*>(sort.indices) + row * length_),
        infinity_(sort.dtype == float16 ? 0x7c00 : 0x7f80),
        flip_((sort.descending ? ~0U : 0U) ^ (is_signed_integer(sort.dtype) ? kSign : 0U)) {}

  void run(void* spare) const {
    if (length_ <= kMaxRanked) {
      rank_keys(
          length_, [&](int i) { return key_of(from_[i]); },
          std::bind_front(&RowSorter::place, this));
    } else if (is_compared(length_, sizeof(Word))) {
      sort_by_comparing(std::span(static_cast<std::int32_t*>(spare), length_));
    } else if (sizeof(Word) == 1) {
      move_by_digit(0, from_, nullptr, values_, indices_);
    } else {
      auto* positions = indices_ == nullptr ? nullptr : static_cast<std::int64_t*>(spare);
      auto* words = positions == nullptr ? static_cast<Word*>(spare)
                                         : reinterpret_cast<Word*>(positions + length_);
      move_by_digit(0, from_, nullptr, words, positions);
      move_by_digit(8, words, positions, values_, indices_);
    }
  }

 private:
  static constexpr unsigned kSign = 1U << (8 * sizeof(Word) - 1);

  /// All NaNs get one key, and so do the two zeros.
  Word key_of(unsigned word) const {
    if constexpr (is_float) {
      const unsigned size = word & (kSign - 1);
      word = size > infinity_ ? ~0U : word >= kSign ? kSign - size : kSign + size;
    }
    return word ^ flip_;
  }

  void place(int position, int rank) const {
    values_[rank] = from_[position];
    if (indices_ != nullptr) indices_[rank] = position;
  }

  /// Each position is sorted under its key.
  void sort_by_comparing(std::span<std::int32_t> words) const {
    const RowSorter own = *this;
    for (int i = 0; i < own.length_; ++i) words[i] = own.key_of(own.from_[i]) << kPositionBits | i;
    quicksort(words);
    for (int i = 0; i < own.length_; ++i) own.place(words[i] & ((1 << kPositionBits) - 1), i);
  }

  /// With no `positions`, each word is still at its own. The members are copied, since a store of
  /// a byte might change any of them.
  void move_by_digit(unsigned shift, const Word* words, const std::int64_t* positions, Word* to,
                     std::int64_t* to_positions) const {
    const RowSorter own = *this;
    const auto digit_of = [&](Word word) { return own.key_of(word) >> shift & 0xffU; };
    std::array<std::int64_t, 256> next{};
    for (std::int64_t i = 0; i < own.length_; ++i) ++next[digit_of(words[i])];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::int64_t{0});
    for (std::int64_t i = 0; i < own.length_; ++i) {
      const Word word = words[i];
      const std::int64_t place = next[digit_of(word)]++;
      to[place] = word;
      if (to_positions != nullptr) to_positions[place] = positions == nullptr ? i : positions[i];
    }
  }

  std::int64_t length_;
  const Word* from_;
  Word* values_;
  std::int64_t* indices_;
  unsigned infinity_;
  unsigned flip_;
};

}  // namespace

std::int64_t narrow_sort_bytes(const kernel::Sort& sort) {
  if (is_compared(sort.length, itemsize(sort.dtype))) return round_up(sort.length * 4, 64);
  if (itemsize(sort.dtype) == 1) return 0;
  return round_up(sort.length * (sort.indices == nullptr ? 2 : 10), 64);
}

void sort_narrow_row(const kernel::Sort& sort, std::int64_t row, void* spare) {
  if (is_half(sort.dtype)) {
    RowSorter<std::uint16_t, true>(sort, row).run(spare);
  } else if (itemsize(sort.dtype) == 2) {
    RowSorter<std::uint16_t, false>(sort, row).run(spare);
  } else {
    RowSorter<std::uint8_t, false>(sort, row).run(spare);
  }
}

}  // namespace plait::cpu

#include "backend/cpu/sort.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "backend/cpu/narrow_sort.h"
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

/// The least that is worth another thread's share, in elements.
constexpr std::int64_t kGrain = 1 << 14;

/// Up to this length, ranking every key among the others costs less than starting Highway's sort.
constexpr std::int64_t kShortRow = 48;

template <class T>
class Keys {
 public:
  using Key = hwy::MakeUnsigned<T>;

  explicit Keys(bool descending) : flip_(descending ? ~Key{0} : 0) {}

  Key of(T value) const {
    const auto bits = std::bit_cast<Key>(value);
    if constexpr (std::floating_point<T>) {
      return (std::isnan(value) ? ~Key{0} : (bits & kSign) != 0 ? ~bits : bits | kSign) ^ flip_;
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

template <class T>
class RowSorter {
 public:
  RowSorter(const kernel::Sort& sort, hwy::uint128_t* pairs)
      : sort_(sort), length_(sort.length), keys_(sort.descending), pairs_(pairs) {}

  void operator()(std::int64_t row) const {
    const T* from = static_cast<const T*>(sort_.from.memory) + sort_.from.offset + row * length_;
    T* values = static_cast<T*>(sort_.values) + row * length_;
    if (sort_.indices == nullptr) {
      sort_values(values, from);
      return;
    }
    auto* indices = static_cast<std::uint64_t*>(sort_.indices) + row * length_;
    find_order(indices, from);
    for (std::int64_t i = 0; i < length_; ++i) values[i] = from[indices[i]];
  }

 private:
  template <class Key>
  void sort_keys(Key* keys) const {
    // Without SIMD, Highway falls back on a slower sort than the standard one, or has none.
    if (length_ > kShortRow && has_vectors_) {
      sorter_(keys, length_, hwy::SortAscending());
      return;
    }
    if constexpr (std::integral<Key>) {
      if (length_ <= kShortRow) {
        sort_by_rank(keys, static_cast<int>(length_));
        return;
      }
    }
    std::sort(keys, keys + length_);
  }

  void sort_values(T* values, const T* from) const {
    auto* keys = reinterpret_cast<typename Keys<T>::Key*>(values);
    for (std::int64_t i = 0; i < length_; ++i) keys[i] = keys_.of(from[i]);
    sort_keys(keys);
    for (std::int64_t i = 0; i < length_; ++i) values[i] = keys_.value_of(keys[i]);
  }

  void find_order(std::uint64_t* indices, const T* from) const {
    // Adding zero makes a negative zero positive.
    const auto key_at = [&](std::int64_t i) -> std::uint64_t { return keys_.of(from[i] + T{0}); };
    if (pairs_ == nullptr) {
      for (std::int64_t i = 0; i < length_; ++i) indices[i] = key_at(i) << 32U | i;
      sort_keys(indices);
      for (std::int64_t i = 0; i < length_; ++i) indices[i] &= 0xffffffffU;
    } else {
      for (std::int64_t i = 0; i < length_; ++i)
        pairs_[i] = {static_cast<std::uint64_t>(i), key_at(i)};
      sort_keys(pairs_);
      for (std::int64_t i = 0; i < length_; ++i) indices[i] = pairs_[i].lo;
    }
  }

  const kernel::Sort& sort_;
  std::int64_t length_;
  Keys<T> keys_;
  hwy::uint128_t* pairs_;  // Room for a row, if a key and a position need more than 64 bits.
  hwy::Sorter sorter_;
  bool has_vectors_ = instruction_set() != "baseline";
};

/// `make_sorter` takes a thread's `spare_bytes` of memory, and gives a function that sorts a row.
template <class MakeSorter>
void share_rows(const kernel::Sort& sort, kernel::Workspace workspace, std::int64_t spare_bytes,
                const MakeSorter& make_sorter) {
  const std::int64_t threads = std::min(
      {std::int64_t{thread_count()}, sort.rows, ceil_div(sort.rows * sort.length, kGrain)});
  auto* spare = static_cast<std::byte*>(workspace(threads * spare_bytes));
  const Interrupt interrupt = Interrupt::current();
  parallel_for(threads, [&](std::int64_t part) {
    const auto sort_row = make_sorter(spare + part * spare_bytes);
    for (std::int64_t row = sort.rows * part / threads; row < sort.rows * (part + 1) / threads;
         ++row) {
      interrupt.check();
      sort_row(row);
    }
  });
}

template <class T>
void sort_as(const kernel::Sort& sort, kernel::Workspace workspace) {
  const bool needs_pairs = sort.indices != nullptr && (sizeof(T) == 8 || sort.length > 0xffffffffL);
  share_rows(sort, workspace, needs_pairs ? sort.length * sizeof(hwy::uint128_t) : 0,
             [&](void* pairs) { return RowSorter<T>(sort, static_cast<hwy::uint128_t*>(pairs)); });
}

}  // namespace

void sort(const kernel::Sort& kernel, kernel::Workspace workspace) {
  switch (kernel.dtype) {
    case int32: sort_as<std::int32_t>(kernel, workspace); break;
    case int64: sort_as<std::int64_t>(kernel, workspace); break;
    case uint32: sort_as<std::uint32_t>(kernel, workspace); break;
    case uint64: sort_as<std::uint64_t>(kernel, workspace); break;
    case float32: sort_as<float>(kernel, workspace); break;
    case float64: sort_as<double>(kernel, workspace); break;
    default:
      share_rows(kernel, workspace, narrow_sort_bytes(kernel), [&](void* spare) {
        return [&kernel, spare](std::int64_t row) { sort_narrow_row(kernel, row, spare); };
      });
  }
}

}  // namespace plait::cpu

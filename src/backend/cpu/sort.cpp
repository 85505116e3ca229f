#include "backend/cpu/sort.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "backend/cpu/buckets.h"
#include "backend/cpu/narrow_sort.h"
#include "backend/cpu/position_sort.h"
#include "backend/cpu/short_sort.h"
#include "backend/cpu/simd/quicksort.h"
#include "backend/cpu/sort_keys.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

/// The least that is worth another thread's share, in elements.
constexpr std::int64_t kGrain = 1 << 14;

/// Whether all threads work on one row at a time. That takes two more passes over the row.
bool shares_each_row(const kernel::Sort& sort) {
  return sort.length >= 8 * kGrain && 2 * sort.rows <= thread_count();
}

template <class T>
bool are_own_keys(std::span<const T> row) {
  if constexpr (std::floating_point<T>) return are_sortable(row);
  return true;
}

template <class T>
class RowSorter {
 public:
  explicit RowSorter(const kernel::Sort& sort)
      : sort_(sort), length_(sort.length), keys_(sort.descending) {}

  void operator()(std::int64_t row) const {
    const T* from = static_cast<const T*>(sort_.from.memory) + sort_.from.offset + row * length_;
    T* values = static_cast<T*>(sort_.values) + row * length_;
    if (sort_.indices != nullptr) {
      const PositionSort<T> positions(
          std::span(from, length_), keys_, values,
          std::span(static_cast<std::uint64_t*>(sort_.indices) + row * length_, length_));
      shares_each_row(sort_) ? positions.run_shared() : positions.run();
    } else if (!sort_.descending && !shares_each_row(sort_) &&
               are_own_keys(std::span(from, length_))) {
      std::memmove(values, from, length_ * sizeof(T));
      quicksort(std::span(values, length_));
    } else {
      sort_as_keys(from, values);
    }
  }

 private:
  /// The keys lie in `values` meanwhile.
  void sort_as_keys(const T* from, T* values) const {
    auto* const keys = reinterpret_cast<typename Keys<T>::Key*>(values);
    const auto key_at = [=, code = keys_](std::int64_t i) { return code.of(from[i]); };
    const auto finish = [=, code = keys_](std::int64_t i) { values[i] = code.value_of(keys[i]); };
    if (!shares_each_row(sort_)) {
      const std::int64_t length = length_;
      for (std::int64_t i = 0; i < length; ++i) keys[i] = key_at(i);
      quicksort(std::span(keys, length));
      for (std::int64_t i = 0; i < length; ++i) finish(i);
      return;
    }
    const std::vector<std::int64_t> starts = deal_into_buckets(keys, length_, key_at);
    parallel_for(std::ssize(starts) - 1, [&](std::int64_t bucket) {
      const std::int64_t end = starts[bucket + 1];
      quicksort(std::span(keys + starts[bucket], keys + end));
      for (std::int64_t i = starts[bucket]; i < end; ++i) finish(i);
    });
  }

  const kernel::Sort& sort_;
  std::int64_t length_;
  Keys<T> keys_;
};

/// Finds a few neighbouring places of a sorted row. A sample gives two keys that almost surely lie
/// on either side of them, and one pass collects the few percent that are between the two.
template <class T>
class RowSelector {
 public:
  using Key = typename Keys<T>::Key;

  /// `spare` has room for a row. Only the part that is used gets touched.
  RowSelector(const kernel::Sort& sort, Key* spare) : sort_(sort), spare_(spare) {}

  void operator()(std::int64_t row) const {
    const std::span from(
        static_cast<const T*>(sort_.from.memory) + sort_.from.offset + row * sort_.length,
        sort_.length);
    const auto [first, count, step] = sort_.selected;
    const auto [low, high] = bracket(from);
    auto [below, between] = collect(from, low, high);
    if (below > first || below + between < first + count)
      std::tie(below, between) = collect(from, 0, ~Key{0});
    quicksort(std::span(spare_, between));
    T* values = static_cast<T*>(sort_.values) + row * count;
    for (std::int64_t i = 0; i < count; ++i) values[i] = keys_.value_of(spare_[first - below + i]);
  }

 private:
  std::pair<Key, Key> bracket(std::span<const T> from) const {
    const auto length = static_cast<double>(from.size());
    const auto samples = static_cast<std::int64_t>(std::cbrt(length * length));
    for (std::int64_t i = 0; i < samples; ++i)
      spare_[i] = keys_.of(from[sampled_place(i, std::ssize(from))]);
    quicksort(std::span(spare_, samples));
    const auto middle = static_cast<std::int64_t>(static_cast<double>(sort_.selected.start) /
                                                  length * static_cast<double>(samples));
    // At least four standard deviations of a rank in the sample.
    const auto margin = static_cast<std::int64_t>(2 * std::sqrt(samples));
    return {middle < margin ? 0 : spare_[middle - margin],
            middle + margin >= samples ? ~Key{0} : spare_[middle + margin]};
  }

  /// Gives how many keys are below `low`, and how many it has put in `spare_`.
  std::pair<std::int64_t, std::int64_t> collect(std::span<const T> from, Key low, Key high) const {
    const Keys<T> keys = keys_;
    Key* const spare = spare_;
    std::int64_t below = 0;
    std::int64_t between = 0;
    for (const T value : from) {
      const Key key = keys.of(value);
      spare[between] = key;
      between += static_cast<int>(key - low <= high - low);
      below += static_cast<int>(key < low);
    }
    return {below, between};
  }

  const kernel::Sort& sort_;
  Key* spare_;
  Keys<T> keys_{sort_.descending};
};

/// `make_sorter` takes a thread's `spare_bytes` of memory, and gives a function that sorts a row.
template <class MakeSorter>
void share_rows(const kernel::Sort& sort, kernel::Workspace workspace, std::int64_t spare_bytes,
                const MakeSorter& make_sorter) {
  const std::int64_t threads = std::min(
      {std::int64_t{thread_count()}, sort.rows, ceil_div(sort.rows * sort.length, kGrain)});
  auto* spare = static_cast<std::byte*>(workspace(threads * spare_bytes));
  const Interrupt interrupt = interrupt_for(sort);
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
  if (sort.selected.count > 0) {
    share_rows(sort, workspace, sort.length * sizeof(T), [&](void* spare) {
      return RowSelector<T>(sort, static_cast<typename Keys<T>::Key*>(spare));
    });
    return;
  }
  if (shares_each_row(sort)) {
    const RowSorter<T> sort_row(sort);
    for (std::int64_t row = 0; row < sort.rows; ++row) {
      Interrupt::current().check();
      sort_row(row);
    }
    return;
  }
  share_rows(sort, workspace, 0, [&](void* /*spare*/) { return RowSorter<T>(sort); });
}

}  // namespace

void sort(const kernel::Sort& kernel, kernel::Workspace workspace) {
  if (try_short_sort(kernel)) return;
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

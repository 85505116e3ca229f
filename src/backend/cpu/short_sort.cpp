#include "backend/cpu/short_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/sorting_network.h"
#include "backend/cpu/sort_keys.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

/// A longer row fills enough of the vectors of a sort of its own.
template <class T>
constexpr std::int64_t kMaxLength = sizeof(T) == 4 ? 40 : 12;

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

/// Sorts as many rows at a time as fill a cache line.
template <class T>
void sort_rows(const kernel::Sort& sort, Network network, std::int64_t top, std::int64_t end) {
  using Key = typename Keys<T>::Key;
  constexpr std::int64_t kRows = kLine / sizeof(T);
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);  // Vectors compare signed numbers.
  const Keys<T> code(sort.descending);
  const CopyBox copy = find_copy_box(sizeof(T));
  const std::int64_t length = sort.length;
  const auto* const from = static_cast<const std::byte*>(sort.from.memory);
  alignas(kLine) std::array<Key, kMaxLength<T> * kRows> room{};
  const std::span keys = std::span(room).first(length * kRows);
  auto* const bytes = reinterpret_cast<std::byte*>(room.data());
  for (; top < end; top += kRows) {
    const std::int64_t rows = std::min(kRows, end - top);
    copy(bytes, from + (sort.from.offset + top * length) * sizeof(T),
         std::array{CopyAxis{length, kRows, 1}, CopyAxis{rows, 1, length}});
    for (Key& key : keys) key = code.of(std::bit_cast<T>(key)) ^ kSign;
    run_network(reinterpret_cast<std::make_signed_t<Key>*>(bytes), network);
    for (Key& key : keys) key = std::bit_cast<Key>(code.value_of(key ^ kSign));
    copy(static_cast<std::byte*>(sort.values) + top * length * sizeof(T), bytes,
         std::array{CopyAxis{rows, length, 1}, CopyAxis{length, 1, kRows}});
  }
}

template <class T>
bool sort_as(const kernel::Sort& sort) {
  if (sort.length > kMaxLength<T>) return false;
  const Network network = network_for(sort.length);
  const std::int64_t share = round_up(kGrain / sort.length, kLine / 4);
  const Interrupt interrupt = interrupt_for(sort);
  parallel_for(ceil_div(sort.rows, share), [&](std::int64_t part) {
    interrupt.check();
    sort_rows<T>(sort, network, part * share, std::min((part + 1) * share, sort.rows));
  });
  return true;
}

}  // namespace

bool try_short_sort(const kernel::Sort& sort) {
  if (sort.indices != nullptr || sort.rows < kLeastRows || sort.selected.count > 0) return false;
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

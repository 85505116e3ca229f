// The first half of a sample sort, which leaves buckets that threads can sort apart.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend/cpu/sort_keys.h"
#include "backend/cpu/thread_pool.h"

namespace plait::cpu {

/// Writes each `key_at(i)` to `keys`, so that no key is larger than one in a later bucket. Gives
/// where each bucket starts, and then `count`.
template <class Key, class KeyAt>
std::vector<std::int64_t> deal_into_buckets(Key* keys, std::int64_t count, const KeyAt& key_at) {
  // More buckets would write to more streams of memory than a core follows.
  constexpr int kMaxBuckets = 32;
  // With this many samples for each, buckets differ in size by a few percent.
  constexpr int kSamples = 256;
  using Counts = std::array<std::int64_t, kMaxBuckets>;
  const int threads = thread_count();
  const int buckets = std::min(static_cast<int>(std::bit_ceil<unsigned>(threads)), kMaxBuckets);

  std::vector<Key> samples(std::size_t{kSamples} * buckets);
  for (std::uint64_t i = 0; i < samples.size(); ++i) samples[i] = key_at(sampled_place(i, count));
  std::sort(samples.begin(), samples.end());
  std::array<Key, kMaxBuckets> lowest{};
  for (int bucket = 0; bucket < buckets; ++bucket)
    lowest[bucket] = samples[std::size_t{kSamples} * bucket];

  // Calls `each(key, bucket)` over a thread's share.
  const auto scan = [&](std::int64_t share, auto each) {
    const std::int64_t end = count * (share + 1) / threads;
    for (std::int64_t i = count * share / threads; i < end; ++i) {
      const Key key = key_at(i);
      int bucket = 0;
      for (int step = buckets / 2; step > 0; step /= 2)
        bucket += static_cast<int>(!(key < lowest[bucket + step])) * step;
      each(key, bucket);
    }
  };
  std::vector<Counts> places(threads);
  parallel_for(threads, [&](std::int64_t share) {
    Counts counts{};
    scan(share, [&](Key /*key*/, int bucket) { ++counts[bucket]; });
    places[share] = counts;
  });
  std::vector<std::int64_t> starts{0};
  for (int bucket = 0; bucket < buckets; ++bucket) {
    std::int64_t place = starts.back();
    for (Counts& counts : places) place += std::exchange(counts[bucket], place);
    starts.push_back(place);
  }
  parallel_for(threads, [&](std::int64_t share) {
    Counts next = places[share];
    scan(share, [&](Key key, int bucket) { keys[next[bucket]++] = key; });
  });
  return starts;
}

}  // namespace plait::cpu

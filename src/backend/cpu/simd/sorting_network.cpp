#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/sorting_network.cpp"
#include "backend/cpu/simd/sorting_network.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <class Key>
HWY_INLINE void exchange(Key* keys, std::span<const Comparator> network) {
  constexpr std::size_t kRows = kLine / sizeof(Key);
  const hwy::HWY_NAMESPACE::CappedTag<Key, kRows> tag;
  for (const Comparator comparator : network) {
    Key* const low = keys + comparator.low * kRows;
    Key* const high = keys + comparator.high * kRows;
    for (std::size_t row = 0; row < kRows; row += MaxLanes(tag)) {
      const auto a = Load(tag, low + row);
      const auto b = Load(tag, high + row);
      Store(Min(a, b), tag, low + row);
      Store(Max(a, b), tag, high + row);
    }
  }
}

void exchange_32(std::int32_t* keys, std::span<const Comparator> network) {
  exchange(keys, network);
}

void exchange_64(std::int64_t* keys, std::span<const Comparator> network) {
  exchange(keys, network);
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(exchange_32);
HWY_EXPORT(exchange_64);

void run_network(std::int32_t* keys, std::span<const Comparator> network) {
  HWY_DYNAMIC_DISPATCH(exchange_32)(keys, network);
}

void run_network(std::int64_t* keys, std::span<const Comparator> network) {
  HWY_DYNAMIC_DISPATCH(exchange_64)(keys, network);
}

}  // namespace plait::cpu
#endif

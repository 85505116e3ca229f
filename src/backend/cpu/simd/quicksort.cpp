#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/quicksort.cpp"
#include "backend/cpu/simd/quicksort.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <limits>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#include "backend/cpu/simd/register_sort-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

template <class Key>
void sort_keys(std::span<Key> keys) {
  std::ranges::sort(keys);
}

#else

template <class Key>
constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<Key>());

/// The most keys that are sorted in registers.
template <class Key>
constexpr std::int64_t kLeaf = 16 * kLanes<Key>;

/// The chosen lanes in order, and then the others. Highway 1.0 has this too, but copies its table
/// to the stack for each vector.
template <class Key, class Tag = hn::ScalableTag<Key> >
HWY_INLINE hn::Vec<Tag> part_lanes(hn::Vec<Tag> keys, hn::Mask<Tag> chosen) {
  using Words = hn::ScalableTag<std::int32_t>;
  constexpr int kWords = kLanes<std::int32_t>;
  static constexpr auto kOrders = [] {
    std::array<std::array<std::uint8_t, kWords>, 1 << kLanes<Key> > orders{};
    for (unsigned bits = 0; bits < orders.size(); ++bits) {
      auto next = orders[bits].begin();
      for (const unsigned wanted : {1, 0}) {
        for (int word = 0; word < kWords; ++word)
          if ((bits >> (word * kLanes<Key> / kWords) & 1) == wanted) *next++ = word;
      }
    }
    return orders;
  }();
  std::array<std::uint8_t, 8> bits;
  StoreMaskBits(Tag(), chosen, bits.data());
  const auto order =
      PromoteTo(Words(), LoadU(hn::Rebind<std::uint8_t, Words>(), kOrders[bits[0]].data()));
  return BitCast(Tag(), TableLookupLanes(BitCast(Words(), keys), IndicesFromVec(Words(), order)));
}

/// Moves the keys that are less than a pivot to the front, or with `kOrEqual` those no greater.
/// A block is set aside from either end, so that whole vectors can be stored at both.
template <class Key, bool kOrEqual>
class Partition {
 public:
  /// Gives how many went to the front. There are more than `kLeaf` keys.
  static std::int64_t run(std::span<Key> keys, Key pivot) {
    Key* first = keys.data();
    Key* last = first + keys.size();
    Partition ends(first, last, pivot);
    const Block head = load(first);
    const Block tail = load(last -= kBlockKeys);
    first += kBlockKeys;

    const std::int64_t odd = (last - first) % kLanes<Key>;
    ends.put(LoadU(Tag(), first), odd);
    for (first += odd; (last - first) % kBlockKeys != 0; first += kLanes<Key>)
      ends.put(LoadU(Tag(), first));
    while (first != last) {
      // The end with less room gets more.
      const bool at_front = first - ends.front_ < kBlockKeys;
      const Block block = load(at_front ? first : last - kBlockKeys);
      first += at_front ? kBlockKeys : 0;
      last -= at_front ? 0 : kBlockKeys;
      ends.put(block);
    }
    ends.put(head);
    ends.put(tail);
    return ends.front_ - keys.data();
  }

 private:
  using Tag = hn::ScalableTag<Key>;
  using Vector = hn::Vec<Tag>;

  /// As long as may be, since the choice of an end waits for the last block's counts.
  static constexpr std::int64_t kBlockKeys = kLeaf<Key> / 2;
  static constexpr int kBlockVectors = kBlockKeys / kLanes<Key>;
  using Block = std::array<Vector, kBlockVectors>;

  Partition(Key* front, Key* back, Key pivot)
      : pivot_(Set(Tag(), pivot)), front_(front), back_(back) {}

  static HWY_INLINE Block load(const Key* keys) {
    Block block;
#pragma GCC unroll 8
    for (int i = 0; i < kBlockVectors; ++i) block[i] = LoadU(Tag(), keys + i * kLanes<Key>);
    return block;
  }

  HWY_INLINE void put(const Block& block) {
#pragma GCC unroll 8
    for (const Vector keys : block) put(keys);
  }

  HWY_INLINE auto to_front(Vector keys) const {
    return kOrEqual ? Not(Lt(pivot_, keys)) : Lt(keys, pivot_);
  }

  HWY_INLINE void put(Vector keys) { store(keys, to_front(keys)); }

  /// The lanes from `count` on go last among those of the front, where they are overwritten.
  HWY_INLINE void put(Vector keys, std::int64_t count) {
    store(keys, Or(to_front(keys), Not(FirstN(Tag(), count))));
    front_ -= kLanes<Key> - count;
  }

  HWY_INLINE void store(Vector keys, hn::Mask<Tag> goes_to_front) {
    const auto count = static_cast<std::int64_t>(CountTrue(Tag(), goes_to_front));
    const std::int64_t others = kLanes<Key> - count;
    if constexpr (kLanes<Key> <= 8) {
      const Vector parted = part_lanes<Key>(keys, goes_to_front);
      StoreU(parted, Tag(), front_);
      StoreU(parted, Tag(), back_ - kLanes<Key>);
    } else {
      StoreU(Compress(keys, goes_to_front), Tag(), front_);
      BlendedStore(CompressNot(keys, goes_to_front), FirstN(Tag(), others), Tag(), back_ - others);
    }
    front_ += count;
    back_ -= others;
  }

  Vector pivot_;
  Key* front_;
  Key* back_;
};

/// How many keys the least register sort takes that has room for `count`.
template <class Key>
std::int64_t room_for(std::int64_t count) {
  return std::bit_ceil<std::uint64_t>(std::max(count, 2 * kLanes<Key>));
}

template <class Key>
void sort_in_registers(Key* keys, std::int64_t room) {
  switch (room / kLanes<Key>) {
    case 2: return RegisterSort<Key, 2>::sort(keys);
    case 4: return RegisterSort<Key, 4>::sort(keys);
    case 8: return RegisterSort<Key, 8>::sort(keys);
    default: return RegisterSort<Key, 16>::sort(keys);
  }
}

template <class Key>
class Quicksort {
 public:
  /// There are more than `kLeaf` keys.
  explicit Quicksort(std::span<Key> keys) : end_(keys.data() + keys.size()) {}

  void sort(std::span<Key> part, int levels) {
    while (std::ssize(part) > kLeaf<Key>) {
      if (levels-- == 0) return std::sort(part.begin(), part.end());
      const Key pivot = choose_pivot(part);
      std::int64_t done = Partition<Key, false>::run(part, pivot);
      if (done > 0) {
        sort(part.first(done), levels);
      } else {
        done = Partition<Key, true>::run(part, pivot);
      }
      part = part.subspan(done);
    }
    // Neighbours fill the spare lanes. They are on the right side of every pivot, and stay there.
    const std::int64_t room = room_for<Key>(std::ssize(part));
    sort_in_registers(std::min(part.data(), end_ - room), room);
  }

 private:
  /// The median of some medians of three, which come from random places in each third.
  HWY_INLINE Key choose_pivot(std::span<const Key> part) {
    const hn::ScalableTag<Key> tag;
    const std::uint64_t third = part.size() / 3;
    const auto a = LoadU(tag, &part[random_below(third - kLanes<Key>)]);
    const auto b = LoadU(tag, &part[third + random_below(third - kLanes<Key>)]);
    const auto c = LoadU(tag, &part[2 * third + random_below(third - kLanes<Key>)]);
    std::array medians{Max(Min(a, b), Min(Max(a, b), c))};
    RegisterSort<Key, 1>::sort(medians);
    return ExtractLane(medians[0], kLanes<Key> / 2);
  }

  std::uint64_t random_below(std::uint64_t bound) {
    state_ = state_ * 6364136223846793005 + 1;
    std::uint64_t upper = 0;
    hwy::Mul128(state_, bound, &upper);
    return upper;
  }

  Key* end_;
  std::uint64_t state_ = 1;
};

template <class Key>
void sort_keys(std::span<Key> keys) {
  const std::int64_t count = std::ssize(keys);
  if (count > kLeaf<Key>) return Quicksort<Key>(keys).sort(keys, 2 * std::bit_width(keys.size()));
  using Limits = std::numeric_limits<Key>;
  std::array<Key, kLeaf<Key> > padded;
  const std::int64_t room = room_for<Key>(count);
  std::fill_n(padded.begin(), room, Limits::has_infinity ? Limits::infinity() : Limits::max());
  std::ranges::copy(keys, padded.begin());
  sort_in_registers(padded.data(), room);
  std::copy_n(padded.begin(), count, keys.begin());
}

#endif

/// Sorts as signed integers, which keeps the code small. A second flip undoes the first.
template <class Key>
void sort_as_signed(std::span<Key> keys) {
  using Signed = hwy::MakeSigned<Key>;
  using Limits = std::numeric_limits<Signed>;
  const std::span words(reinterpret_cast<Signed*>(keys.data()), keys.size());
  const auto flip = [words] {
    for (Signed& word : words)
      word ^= std::unsigned_integral<Key> ? Limits::min() : (word < 0 ? Limits::max() : 0);
  };
  flip();
  sort_keys(words);
  flip();
}

template <class Float>
bool check_floats(std::span<const Float> keys) {
  using Bits = hwy::MakeSigned<Float>;
  constexpr auto kLeast = std::bit_cast<Bits>(std::numeric_limits<Float>::min());
  constexpr auto kInfinity = std::bit_cast<Bits>(std::numeric_limits<Float>::infinity());
  Bits others = 0;
  for (const Bits bits : std::span(reinterpret_cast<const Bits*>(keys.data()), keys.size())) {
    const Bits magnitude = bits & std::numeric_limits<Bits>::max();
    others |= magnitude < kLeast || magnitude > kInfinity ? bits : 0;
  }
  return others == 0;
}

void sort_int32(std::span<std::int32_t> keys) { sort_keys(keys); }
void sort_int64(std::span<std::int64_t> keys) { sort_keys(keys); }
void sort_uint32(std::span<std::uint32_t> keys) { sort_as_signed(keys); }
void sort_uint64(std::span<std::uint64_t> keys) { sort_as_signed(keys); }
void sort_float32(std::span<float> keys) { sort_as_signed(keys); }
void sort_float64(std::span<double> keys) { sort_keys(keys); }
bool check_float32(std::span<const float> keys) { return check_floats(keys); }
bool check_float64(std::span<const double> keys) { return check_floats(keys); }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(sort_int32);
HWY_EXPORT(sort_int64);
HWY_EXPORT(sort_uint32);
HWY_EXPORT(sort_uint64);
HWY_EXPORT(sort_float32);
HWY_EXPORT(sort_float64);
HWY_EXPORT(check_float32);
HWY_EXPORT(check_float64);

void quicksort(std::span<std::int32_t> keys) { HWY_DYNAMIC_DISPATCH(sort_int32)(keys); }
void quicksort(std::span<std::int64_t> keys) { HWY_DYNAMIC_DISPATCH(sort_int64)(keys); }
void quicksort(std::span<std::uint32_t> keys) { HWY_DYNAMIC_DISPATCH(sort_uint32)(keys); }
void quicksort(std::span<std::uint64_t> keys) { HWY_DYNAMIC_DISPATCH(sort_uint64)(keys); }
void quicksort(std::span<float> keys) { HWY_DYNAMIC_DISPATCH(sort_float32)(keys); }
void quicksort(std::span<double> keys) { HWY_DYNAMIC_DISPATCH(sort_float64)(keys); }

bool are_sortable(std::span<const float> keys) { return HWY_DYNAMIC_DISPATCH(check_float32)(keys); }
bool are_sortable(std::span<const double> keys) {
  return HWY_DYNAMIC_DISPATCH(check_float64)(keys);
}

}  // namespace plait::cpu
#endif

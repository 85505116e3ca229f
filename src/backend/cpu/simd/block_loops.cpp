#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/block_loops.cpp"
#include "backend/cpu/simd/block_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <cstring>

#include "backend/cpu/simd/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using Extra = BlockFormat::Extra;

constexpr std::int64_t kHalf = kBlockTerms / 2;

/// Where the higher bits of each integer of half a block are in their word.
template <int high_bits>
constexpr auto kHighShifts = [] {
  std::array<std::uint32_t, kHalf> shifts{};
  for (int i = 0; i < kHalf; ++i) shifts[i] = 8 * (i % 4) + high_bits * (i / 4);
  return shifts;
}();

/// `is_signed` is for plain int8, which needs no flip and no offset.
template <int bits, Extra extra, bool is_signed = false>
class Decoder {
 public:
  HWY_INLINE explicit Decoder(const BlockRows& weights)
      : w_(weights),
        groups_(weights.groups()),
        halved_(weights.format.is_halved ? 1 : 0),
        swapped_(weights.format.is_high_first ? 1 : 0) {}

  HWY_INLINE void prefetch(std::int64_t row, std::int64_t block, std::int64_t ahead = 0) const {
    __builtin_prefetch(w_.low + row * w_.low_pitch + block * kLowBytes + ahead, 0, 2);
  }

  /// Calls `use(half, position, weights)` for each vector of a block. `half` is a constant.
  template <class Use>
  HWY_INLINE void decode(std::int64_t row, std::int64_t block, const Use& use) const {
    const std::uint8_t* const low = w_.low + row * w_.low_pitch + block * kLowBytes;
    const std::int64_t group = row * groups_ + (block << halved_);
#pragma GCC unroll 4
    for (std::int64_t lane = 0; lane < kHalf; lane += kLanes<float>) {
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const std::int64_t place = bits == 4 ? half ^ swapped_ : half;
        const auto integers =
            BitCast(Tag<std::int32_t>(), integers_of(low + lane, half, row, block, lane));
        use(half, place * kHalf + lane,
            scaled(ConvertTo(Tag<float>(), integers), group + (place & halved_)));
      }
    }
  }

 private:
  static constexpr std::int64_t kLowBytes = bits == 8 ? kBlockTerms : kHalf;

  HWY_INLINE Vector<std::uint32_t> integers_of(const std::uint8_t* low, int half, std::int64_t row,
                                               std::int64_t block, std::int64_t lane) const {
    const Tag<std::uint32_t> tag;
    if constexpr (bits == 8) low += half * kHalf;
    if constexpr (is_signed) return load_widened(tag, reinterpret_cast<const std::int8_t*>(low));
    const auto bytes = Xor(load_widened(tag, low), Set(tag, w_.format.flipped));
    if constexpr (bits == 8) return bytes;
    const auto nibbles = half == 0 ? And(bytes, Set(tag, 15)) : hn::ShiftRight<4>(bytes);
    if constexpr (bits == 5 || bits == 6) {
      std::uint32_t word = 0;
      std::memcpy(&word, w_.high + row * w_.high_pitch + 4 * (bits == 5 ? block : 2 * block + half),
                  4);
      const auto fields = Shr(Set(tag, bits == 5 ? word >> 4 * half : word),
                              LoadU(tag, &kHighShifts<bits - 4>[lane]));
      return Or(nibbles, And(hn::ShiftLeft<4>(fields), Set(tag, (1 << bits) - 16)));
    }
    return nibbles;
  }

  HWY_INLINE Vector<float> scaled(Vector<float> x, std::int64_t group) const {
    const Tag<float> tag;
    if constexpr (!is_signed && extra != Extra::addends)
      x = Add(x, Set(tag, extra == Extra::offsets ? w_.extras[group] : w_.format.offset));
    x = Mul(x, Set(tag, w_.scales[group]));
    return extra == Extra::addends ? Add(x, Set(tag, w_.extras[group])) : x;
  }

  const BlockRows w_;
  std::int64_t groups_;
  std::int64_t halved_;
  std::int64_t swapped_;
};

template <class Format>
void decode(const BlockRows& weights, float* to, std::int64_t pitch) {
  const Format decoder(weights);
  const std::int64_t rows = weights.rows;
  const std::int64_t blocks = weights.blocks;
  for (std::int64_t row = 0; row < rows; ++row, to += pitch) {
    for (std::int64_t block = 0; block < blocks; ++block) {
      decoder.prefetch(row + rows, block);
      decoder.decode(row, block, [&](int /*half*/, std::int64_t at, Vector<float> vector) HWY_ATTR {
        StoreU(vector, Tag<float>(), to + block * kBlockTerms + at);
      });
    }
  }
}

template <class Format>
HWY_FLATTEN void dots(const BlockRows& weights, const float* x, float* sums) {
  const Tag<float> tag;
  const Format decoder(weights);
  const std::int64_t blocks = weights.blocks;
  for_each_stream_tile(weights.rows, [&](std::int64_t first, std::int64_t apart) HWY_ATTR {
    std::array<std::array<Vector<float>, 2>, kBlockStreams> totals;
    for (auto& pair : totals) pair = {Zero(tag), Zero(tag)};
    for (std::int64_t block = 0; block < blocks; ++block) {
#pragma GCC unroll 4
      for (int s = 0; s < kBlockStreams; ++s) {
        decoder.prefetch(first + s * apart, block, kBlockAheadBytes);
        decoder.decode(first + s * apart, block,
                       [&](int half, std::int64_t at, Vector<float> vector) HWY_ATTR {
                         totals[s][half] = MulAdd(vector, LoadU(tag, x + block * kBlockTerms + at),
                                                  totals[s][half]);
                       });
      }
    }
#pragma GCC unroll 4
    for (int s = 0; s < kBlockStreams; ++s)
      sums[first + s * apart] = GetLane(SumOfLanes(tag, Add(totals[s][0], totals[s][1])));
  });
}

template <int bits, Extra extra, bool is_signed = false,
          class Own = Decoder<bits, extra, is_signed>>
constexpr BlockLoops kLoops{decode<Own>, dots<Own>};

template <int bits>
BlockLoops loops_with(Extra extra) {
  return std::array{kLoops<bits, Extra::none>, kLoops<bits, Extra::offsets>,
                    kLoops<bits, Extra::addends>}[static_cast<int>(extra)];
}

BlockLoops block_loops(const BlockFormat& format) {
  switch (format.bits) {
    case 4: return loops_with<4>(format.extra);
    case 5: return loops_with<5>(format.extra);
    case 6: return loops_with<6>(format.extra);
    default:
      const bool is_signed =
          format.flipped == 0x80 && format.offset == -128 && format.extra == Extra::none;
      return is_signed ? kLoops<8, Extra::none, true> : loops_with<8>(format.extra);
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(block_loops);

BlockLoops find_block_loops(const BlockFormat& format) {
  return HWY_DYNAMIC_DISPATCH(block_loops)(format);
}

}  // namespace plait::cpu
#endif

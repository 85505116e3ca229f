// AVX2 multiplies unsigned bytes by signed ones, and adds neighbours into 16 bits that saturate.
// Codes of up to 6 bits are unsigned as they are, and leave room to add several such sums before
// they are widened. Those of 8 bits give their signs to the other side. Highway has none of this.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/int8_loops.cpp"
#include "backend/cpu/simd/int8_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

using Bytes = __m256i;
using Floats = __m256;

constexpr int kWords = 8;

HWY_INLINE Bytes load(const void* from) {
  return _mm256_loadu_si256(static_cast<const Bytes*>(from));
}

HWY_INLINE Bytes spread_word(const void* from) {
  std::int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return _mm256_set1_epi32(word);
}

/// Each group's number in its own lanes.
template <int groups>
HWY_INLINE Floats spread_groups(const float* from) {
  if constexpr (groups == 1) return _mm256_set1_ps(*from);
  double both = 0;
  std::memcpy(&both, from, sizeof both);
  return _mm256_permutevar_ps(_mm256_castpd_ps(_mm256_set1_pd(both)),
                              _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1));
}

HWY_INLINE float total_of(Floats x) {
  __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
}

HWY_INLINE Bytes widened(Bytes pairs) { return _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)); }

/// The sums of neighbouring products, in 16 bits.
template <int bits>
HWY_INLINE Bytes pair_products(Bytes codes, Bytes x) {
  if constexpr (bits < 8) return _mm256_maddubs_epi16(codes, x);
  return _mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(x, codes));
}

void round_row(const float* x, const RoundedRows& to) {
  for (std::int64_t block = 0; block < to.blocks; ++block, x += kBlockTerms) {
    // As integers, magnitudes are in order, with NaN above them all.
    Bytes peak = _mm256_setzero_si256();
    for (std::int64_t i = 0; i < kBlockTerms; i += kWords)
      peak = _mm256_max_epi32(peak, load(x + i) & _mm256_set1_epi32(INT32_MAX));
    peak = _mm256_max_epi32(peak, _mm256_permute2x128_si256(peak, peak, 1));
    peak = _mm256_max_epi32(peak, _mm256_shuffle_epi32(peak, 0x4e));
    const Floats largest =
        _mm256_castsi256_ps(_mm256_max_epi32(peak, _mm256_shuffle_epi32(peak, 0xb1)));
    const Floats scale = largest / 127 + largest * 0;
    const Floats divisor = _mm256_max_ps(scale, _mm256_set1_ps(0x1p-126F));

    std::array<Bytes, 4> rounded;
    for (std::int64_t i = 0; i < 4; ++i)
      rounded[i] = _mm256_cvtps_epi32(_mm256_loadu_ps(x + i * kWords) / divisor);
    const Bytes bytes = _mm256_packs_epi16(_mm256_packs_epi32(rounded[0], rounded[1]),
                                           _mm256_packs_epi32(rounded[2], rounded[3]));
    _mm256_storeu_si256(
        reinterpret_cast<Bytes*>(to.integers + block * kBlockTerms),
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    const float step = to.scales[block] = scale[0] * 0 + divisor[0];
    const Bytes first = _mm256_add_epi32(rounded[0], rounded[1]);
    const Bytes second = _mm256_add_epi32(rounded[2], rounded[3]);
    if (to.groups == 1) {
      to.sums[block] = step * total_of(_mm256_cvtepi32_ps(_mm256_add_epi32(first, second)));
    } else {
      to.sums[2 * block] = step * total_of(_mm256_cvtepi32_ps(first));
      to.sums[2 * block + 1] = step * total_of(_mm256_cvtepi32_ps(second));
    }
  }
}

/// Gives a block's integers as bytes: signed ones if they have 8 bits.
template <int bits>
class Unpacker {
 public:
  HWY_INLINE explicit Unpacker(const BlockRows& weights)
      : w_(weights),
        flipped_(
            _mm256_set1_epi8(static_cast<char>(weights.format.flipped ^ (bits == 8 ? 0x80 : 0)))),
        shifts_(weights.format.is_high_first ? _mm256_setr_epi32(4, 4, 4, 4, 0, 0, 0, 0)
                                             : _mm256_setr_epi32(0, 0, 0, 0, 4, 4, 4, 4)) {}

  /// What is added to those bytes.
  float offset() const { return w_.format.offset + (bits == 8 ? 128 : 0); }

  HWY_INLINE const std::uint8_t* place(std::int64_t row, std::int64_t block) const {
    return w_.low + row * w_.low_pitch + block * (bits == 8 ? kBlockTerms : kBlockTerms / 2);
  }

  HWY_INLINE Bytes unpack(std::int64_t row, std::int64_t block) const {
    if constexpr (bits == 8) return load(place(row, block)) ^ flipped_;
    const Bytes twice = _mm256_broadcastsi128_si256(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(place(row, block))));
    const Bytes nibbles = _mm256_srlv_epi32(twice ^ flipped_, shifts_) & _mm256_set1_epi8(15);
    if constexpr (bits == 4) return nibbles;
    const std::uint8_t* const high = w_.high + row * w_.high_pitch + block * 4 * (bits - 4);
    const Bytes fields =
        bits == 5
            ? _mm256_srlv_epi32(spread_word(high), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
            : _mm256_srlv_epi32(_mm256_blend_epi32(spread_word(high), spread_word(high + 4), 0xf0),
                                _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6));
    return nibbles | (_mm256_slli_epi32(fields, 4) & _mm256_set1_epi8(bits == 5 ? 0x10 : 0x30));
  }

  /// What the low nibbles of two blocks are multiplied by, and then the high ones.
  HWY_INLINE std::array<Bytes, 2> by_nibbles(const std::int8_t* x) const {
    const auto* halves = reinterpret_cast<const __m128i*>(x);
    const int low = w_.format.is_high_first ? 1 : 0;
    return {_mm256_loadu2_m128i(halves + 2 + low, halves + low),
            _mm256_loadu2_m128i(halves + 3 - low, halves + 1 - low)};
  }

  /// Of two blocks of 4 bits, each in its own half. That takes a third fewer steps than each alone.
  HWY_INLINE Bytes products_of_two(std::int64_t row, std::int64_t block,
                                   const std::array<Bytes, 2>& x) const {
    const Bytes bytes = load(place(row, block)) ^ flipped_;
    const Bytes nibble = _mm256_set1_epi8(15);
    return _mm256_add_epi16(_mm256_maddubs_epi16(bytes & nibble, x[0]),
                            _mm256_maddubs_epi16(_mm256_srli_epi16(bytes, 4) & nibble, x[1]));
  }

 private:
  const BlockRows w_;
  Bytes flipped_;
  Bytes shifts_;
};

template <int bits, int groups, bool has_addends>
HWY_FLATTEN void dots(const BlockRows& weights, const RoundedRows& rounded, float* sums) {
  const Unpacker<bits> unpacker(weights);
  const RoundedRows x = rounded;
  const float* const scales = weights.scales;
  const float* const addends = weights.extras;
  const std::int64_t pitch = weights.groups();
  const float offset = unpacker.offset();
  for_each_stream_tile(weights.rows, [&](std::int64_t first, std::int64_t apart) HWY_ATTR {
    std::array<Floats, kBlockStreams> totals{};
    const auto add = [&]<int blocks>(std::int64_t block) HWY_ATTR {
      constexpr int kGroups = blocks * groups;
      const std::int8_t* const integers = x.integers + block * kBlockTerms;
      const auto own =
          blocks == 2 ? unpacker.by_nibbles(integers) : std::array<Bytes, 2>{load(integers)};
      const Floats scale = spread_groups<blocks>(x.scales + block);
      // Each lane has an equal share of its group's sum.
      const Floats sum =
          spread_groups<kGroups>(x.sums + block * groups) * (1.0F * kGroups / kWords);
      const Floats start = sum * offset;
#pragma GCC unroll 4
      for (int s = 0; s < kBlockStreams; ++s) {
        const std::int64_t row = first + s * apart;
        const std::int64_t group = row * pitch + block * groups;
        __builtin_prefetch(unpacker.place(row, block) + kBlockAheadBytes, 0, 2);
        const Floats dot = _mm256_cvtepi32_ps(
            widened(blocks == 2 ? unpacker.products_of_two(row, block, own)
                                : pair_products<bits>(unpacker.unpack(row, block), own[0])));
        totals[s] = _mm256_fmadd_ps(_mm256_fmadd_ps(dot, scale, start),
                                    spread_groups<kGroups>(scales + group), totals[s]);
        if (has_addends)
          totals[s] = _mm256_fmadd_ps(sum, spread_groups<kGroups>(addends + group), totals[s]);
      }
    };
    std::int64_t block = 0;
    if constexpr (bits == 4 && groups == 1) {
      for (; block + 2 <= x.blocks; block += 2) add.template operator()<2>(block);
    }
    for (; block < x.blocks; ++block) add.template operator()<1>(block);
#pragma GCC unroll 4
    for (int s = 0; s < kBlockStreams; ++s) sums[first + s * apart] = total_of(totals[s]);
  });
}

/// One block of a panel, with a row of weights in each lane.
struct PanelBlock {
  static constexpr int kVectors = kPanelRows / kWords;
  using Row = std::array<Floats, kVectors>;

  std::array<std::array<Bytes, kVectors>, kWords> words;
  std::array<Row, 2> scales;  // Of each group, as are the next, which include the offset's share.
  std::array<Row, 2> addends;
};
static_assert(sizeof(PanelBlock) == kPanelBlockBytes);

HWY_INLINE void transpose(std::array<Bytes, kWords>& v) {
  for (int round = 0; round < 2; ++round) {
    const std::array<Bytes, kWords> before = v;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int first = i / 2 * 4 + i % 2;
      v[i / 2 * 4 + i % 2 * 2] = _mm256_unpacklo_epi32(before[first], before[first + 2]);
      v[i / 2 * 4 + i % 2 * 2 + 1] = _mm256_unpackhi_epi32(before[first], before[first + 2]);
    }
  }
  const std::array<Bytes, kWords> before = v;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    v[i] = _mm256_permute2x128_si256(before[i], before[i + 4], 0x20);
    v[i + 4] = _mm256_permute2x128_si256(before[i], before[i + 4], 0x31);
  }
}

/// Lanes past the last row repeat it.
template <int bits>
void pack(const BlockRows& weights, PanelBlock* panel) {
  const Unpacker<bits> unpacker(weights);
  const int groups = weights.format.groups();
  for (std::int64_t block = 0; block < weights.blocks; ++block) {
    for (int v = 0; v < PanelBlock::kVectors; ++v) {
      std::array<Bytes, kWords> words;
#pragma GCC unroll 8
      for (int lane = 0; lane < kWords; ++lane) {
        const std::int64_t row = std::min<std::int64_t>(v * kWords + lane, weights.rows - 1);
        __builtin_prefetch(unpacker.place(row + kPanelRows, block), 0, 2);
        words[lane] = unpacker.unpack(row, block);
        for (int half = 0; half < groups; ++half) {
          const std::int64_t group = row * weights.groups() + block * groups + half;
          const float scale = panel[block].scales[half][v][lane] = weights.scales[group];
          panel[block].addends[half][v][lane] =
              scale * unpacker.offset() + (weights.extras != nullptr ? weights.extras[group] : 0);
        }
      }
      transpose(words);
#pragma GCC unroll 8
      for (int word = 0; word < kWords; ++word) panel[block].words[word][v] = words[word];
    }
  }
}

/// Keeps GCC from reordering a long sum, for which it has too few registers.
HWY_INLINE Bytes pinned(Bytes x) {
  asm("" : "+x"(x));
  return x;
}

template <int bits, int groups, int rows>
HWY_NOINLINE void multiply_tile(const PanelBlock* panel, const RoundedRows& x, float* sums,
                                std::int64_t pitch) {
  constexpr int kVectors = PanelBlock::kVectors;
  constexpr int kTile = rows * kVectors;
  constexpr int kGroupWords = kWords / groups;
  // So many sums of pairs fit 16 bits.
  constexpr int kRun = bits == 8 ? 1 : std::min(128 >> bits, kGroupWords);
  std::array<Floats, kTile> totals{};
  for (std::int64_t block = 0; block < x.blocks; ++block, ++panel) {
#pragma GCC unroll 2
    for (int group = 0; group < groups; ++group) {
      std::array<Bytes, kTile> narrow;
      std::array<Bytes, kTile> wide;
#pragma GCC unroll 8
      for (int i = 0; i < kGroupWords; ++i) {
        const int word = group * kGroupWords + i;
#pragma GCC unroll 12
        for (int t = 0; t < kTile; ++t) {
          const Bytes own =
              spread_word(x.integers + (t / kVectors * x.blocks + block) * kBlockTerms + 4 * word);
          const Bytes products = pair_products<bits>(panel->words[word][t % kVectors], own);
          narrow[t] = i % kRun == 0 ? products : pinned(_mm256_add_epi16(narrow[t], products));
          if (i % kRun == kRun - 1)
            wide[t] = i < kRun ? widened(narrow[t])
                               : pinned(_mm256_add_epi32(wide[t], widened(narrow[t])));
        }
      }
#pragma GCC unroll 12
      for (int t = 0; t < kTile; ++t) {
        const std::int64_t own = t / kVectors * x.blocks + block;
        const Floats dot = _mm256_cvtepi32_ps(wide[t]) * x.scales[own];
        totals[t] = _mm256_fmadd_ps(dot, panel->scales[group][t % kVectors], totals[t]);
        totals[t] = _mm256_fmadd_ps(_mm256_set1_ps(x.sums[own * groups + group]),
                                    panel->addends[group][t % kVectors], totals[t]);
      }
    }
  }
#pragma GCC unroll 12
  for (int t = 0; t < kTile; ++t)
    _mm256_storeu_ps(sums + t / kVectors * pitch + t % kVectors * kWords, totals[t]);
}

template <int bits, int groups>
void panel_dots(const BlockRows& weights, std::byte* room, const RoundedRows& x, std::int64_t count,
                float* sums, std::int64_t pitch) {
  // Between 4 and 8 bits, sums are held in both widths.
  constexpr int kRows = bits == 4 || bits == 8 ? 4 : 3;
  auto* const panel = reinterpret_cast<PanelBlock*>(room);
  pack<bits>(weights, panel);
  std::int64_t row = 0;
  for (; row + kRows <= count; row += kRows)
    multiply_tile<bits, groups, kRows>(panel, x.from(row), sums + row * pitch, pitch);
  for (; row < count; ++row)
    multiply_tile<bits, groups, 1>(panel, x.from(row), sums + row * pitch, pitch);
}

template <int bits, int groups>
Int8Loops loops_in_groups(const BlockFormat& format) {
  return {round_row,
          format.extra == BlockFormat::Extra::none ? dots<bits, groups, false>
                                                   : dots<bits, groups, true>,
          panel_dots<bits, groups>};
}

template <int bits>
Int8Loops loops_with(const BlockFormat& format) {
  return format.is_halved ? loops_in_groups<bits, 2>(format) : loops_in_groups<bits, 1>(format);
}

std::optional<Int8Loops> int8_loops(const BlockFormat& format) {
  switch (format.bits) {
    case 4: return loops_with<4>(format);
    case 5: return loops_with<5>(format);
    case 6: return loops_with<6>(format);
    default: return loops_with<8>(format);
  }
}

#else

std::optional<Int8Loops> int8_loops(const BlockFormat& /*format*/) { return std::nullopt; }

#endif

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(int8_loops);

std::optional<Int8Loops> find_int8_loops(const BlockFormat& format) {
  return HWY_DYNAMIC_DISPATCH(int8_loops)(format);
}

}  // namespace plait::cpu
#endif

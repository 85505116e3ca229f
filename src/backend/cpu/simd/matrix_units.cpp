#include "backend/cpu/simd/matrix_units.h"

#if defined(__x86_64__)

#include <cpuid.h>

#include <algorithm>
#include <array>

#include "backend/cpu/simd/simd.h"
#include "base/arithmetic.h"
#include "os/machine.h"

namespace plait::cpu {
namespace {

struct Features {
  bool vnni = false;
  bool bfloat16 = false;
  bool amx = false;
};

/// Asking is slow in a virtual machine, so it is done once.
const Features& features() {
  static const Features found = [] {
    const auto leaf = [](unsigned part) {
      std::array<unsigned, 4> r{};
      __get_cpuid_count(7, part, r.data(), &r[1], &r[2], &r[3]);
      return r;
    };
    constexpr unsigned kAmx = 1U << 22 | 1U << 24 | 1U << 25;  // bfloat16, tiles and bytes.
    return Features{.vnni = (leaf(0)[2] & 1U << 11) != 0,
                    .bfloat16 = (leaf(1)[0] & 1U << 5) != 0,
                    .amx = (leaf(0)[3] & kAmx) == kAmx};
  }();
  return found;
}

bool may_use_tiles() {
  static const bool allowed = features().amx && os::request_matrix_tiles();
  return allowed;
}

/// A tile register holds a square of words. Four hold sums, two A and two B.
constexpr std::int64_t kSide = 16;
constexpr std::int64_t kWord = 4;

/// Sums are loaded and stored once for so many words. With more, the rows of A would leave L1.
constexpr int kMaxWords = 256;
constexpr std::int64_t kPitch = kMaxWords * kWord + kLine;

/// The most lines that are prefetched for each step along k: as many as it reads of one operand.
constexpr std::int64_t kPrefetchesPerStep = 2 * kSide;

struct alignas(kLine) TileShapes {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved{};
  std::array<std::uint16_t, 16> row_bytes{kLine, kLine, kLine, kLine, kLine, kLine, kLine, kLine};
  std::array<std::uint8_t, 16> rows{kSide, kSide, kSide, kSide, kSide, kSide, kSide, kSide};
};

// GCC 12's intrinsics do not tell the compiler which memory they touch.
void configure_tiles() {
  static constexpr TileShapes kShapes;
  asm volatile("ldtilecfg %0" : : "m"(kShapes));
}

void release_tiles() { asm volatile("tilerelease"); }

template <int tile>
void clear() {
  asm volatile("tilezero %%tmm%c0" : : "i"(tile));
}

template <int tile>
void load(const std::byte* from, std::int64_t pitch) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(pitch), "i"(tile) : "memory");
}

/// For what passes through, and should not push A out of L1.
template <int tile>
void load_once(const std::byte* from, std::int64_t pitch) {
  asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(from), "r"(pitch), "i"(tile) : "memory");
}

template <int tile>
void store(std::byte* to, std::int64_t pitch) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(pitch), "i"(tile) : "memory");
}

template <DType a, DType b, int sum, int x, int y>
void add_product() {
  // NOLINTBEGIN(bugprone-branch-clone): it does not compare the instructions.
  if constexpr (a == bfloat16) {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sum), "i"(x), "i"(y));
  } else if constexpr (a == int8 && b == int8) {
    asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sum), "i"(x), "i"(y));
  } else if constexpr (a == int8) {
    asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sum), "i"(x), "i"(y));
  } else if constexpr (b == int8) {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sum), "i"(x), "i"(y));
  } else {
    asm volatile("tdpbuud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sum), "i"(x), "i"(y));
  }
  // NOLINTEND(bugprone-branch-clone)
}

/// Two squares of rows by two of columns, or one of rows.
template <DType a_type, DType b_type, bool is_tall>
void multiply_rows(const Tiles& tiles) {
  constexpr std::int64_t kPanelPitch = 2 * kLine;
  const std::int64_t c_pitch = (tiles.row_offsets[1] - tiles.row_offsets[0]) * kWord;
  const std::int64_t steps = tiles.words / kSide;
  const std::int64_t share =
      std::min(kPrefetchesPerStep,
               ceil_div(std::ssize(tiles.prefetched), ceil_div(tiles.columns, 2 * kSide) * steps));
  auto line = tiles.prefetched.begin();
  const std::byte* b = tiles.b;
  for (std::int64_t column = 0; column < tiles.columns; column += 2 * kSide) {
    std::byte* const top = tiles.c + (tiles.row_offsets[0] + column) * kWord;
    std::byte* const bottom = top + kSide * c_pitch;
    if (tiles.accumulate) {
      load_once<0>(top, c_pitch), load_once<1>(top + kLine, c_pitch);
      if (is_tall) load_once<2>(bottom, c_pitch), load_once<3>(bottom + kLine, c_pitch);
    } else {
      clear<0>(), clear<1>(), clear<2>(), clear<3>();
    }
    const std::byte* a = tiles.a;
    for (std::int64_t step = 0; step < steps; ++step, a += kLine, b += kSide * kPanelPitch) {
      load<4>(a, kPitch);
      load_once<6>(b, kPanelPitch);
      add_product<a_type, b_type, 0, 4, 6>();
      load_once<7>(b + kLine, kPanelPitch);
      add_product<a_type, b_type, 1, 4, 7>();
      if constexpr (is_tall) {
        load<5>(a + kSide * kPitch, kPitch);
        add_product<a_type, b_type, 2, 5, 6>();
        add_product<a_type, b_type, 3, 5, 7>();
      }
      for (std::int64_t i = 0; i < share && line != tiles.prefetched.end(); ++i)
        __builtin_prefetch(*line++, 0, 2);
    }
    store<0>(top, c_pitch), store<1>(top + kLine, c_pitch);
    if (is_tall) store<2>(bottom, c_pitch), store<3>(bottom + kLine, c_pitch);
  }
}

template <DType a, DType b>
void multiply(const Tiles& tiles) {
  tiles.rows > kSide ? multiply_rows<a, b, true>(tiles) : multiply_rows<a, b, false>(tiles);
}

}  // namespace

bool has_avx512_bfloat16() { return features().bfloat16; }
bool has_avx512_vnni() { return features().vnni; }

std::optional<Microkernel> find_matrix_unit(DType a, DType b) {
  const bool are_bytes = itemsize(a) == 1 && itemsize(b) == 1;
  if ((a != bfloat16 && !are_bytes) || !may_use_tiles()) return std::nullopt;
  const auto of_bytes = a == int8 ? (b == int8 ? multiply<int8, int8> : multiply<int8, uint8>)
                                  : (b == int8 ? multiply<uint8, int8> : multiply<uint8, uint8>);
  return Microkernel{.name = "AMX",
                     .a = a,
                     .b = b,
                     .sum = are_bytes ? int32 : float32,
                     .rows = 2 * kSide,
                     .row_unit = kSide,
                     .columns = 2 * kSide,
                     .lanes = 2 * kSide,
                     .word_bytes = kWord,
                     .word_unit = kSide,
                     .max_words = kMaxWords,
                     .pitch = kPitch,
                     .speed = are_bytes ? 512.0 : 256.0,
                     .run = are_bytes ? of_bytes : multiply<bfloat16, bfloat16>,
                     .needs_padding = true,
                     .flushes = !are_bytes,
                     .begin = configure_tiles,
                     .end = release_tiles};
}

}  // namespace plait::cpu

#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/microkernel.cpp"
#include "backend/cpu/simd/microkernel.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <utility>

#include "backend/cpu/simd/matrix_units.h"
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/widening-inl.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

// The tile of C fills the registers that a row of B and a value of A leave free.
constexpr int kRowUnit = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int kRows = 3 * kRowUnit;
constexpr int kVectors = 2;

/// The rows of A for one tile stay in L1 while the panels of B pass.
template <class T>
constexpr int kMaxWords = sizeof(T) == 8 ? 256 : 384;

/// Rows of A fall in different cache sets.
template <class T>
constexpr std::int64_t kPitch = kMaxWords<T> + kLine / sizeof(T);

/// Steps along k for each line that is prefetched. Memory could not keep up with fewer.
constexpr int kStepsPerPrefetch = 2;

/// How words are multiplied and added to sums.
template <class T>
struct Plain {
  using Word = T;
  static HWY_INLINE Vector<T> load(const T* b) { return LoadU(Tag<T>(), b); }
  /// What a row's sums start from.
  static HWY_INLINE T start(const T* /*a*/, std::int64_t /*words*/) { return 0; }
  static HWY_INLINE Vector<T> step(Vector<T> a, Vector<T> b, Vector<T> sum) {
    return multiply_add(a, b, sum);
  }
};

using Integers = Vector<std::uint32_t>;

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
struct Int16Pairs : Plain<std::uint32_t> {
  static HWY_INLINE Integers step(Integers a, Integers b, Integers sum) {
#if HWY_TARGET == HWY_AVX2
    return Add(Integers{_mm256_madd_epi16(a.raw, b.raw)}, sum);
#else
    return Add(Integers{_mm512_madd_epi16(a.raw, b.raw)}, sum);
#endif
  }
};
#endif

#if HWY_TARGET == HWY_AVX3
// Highway has no target for these extensions, and assembly needs none.
struct BFloat16Pairs : Plain<float> {
  static HWY_INLINE Vector<float> step(Vector<float> a, Vector<float> b, Vector<float> sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

struct VnniPairs : Plain<std::uint32_t> {
  static HWY_INLINE Integers step(Integers a, Integers b, Integers sum) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

/// The instruction multiplies unsigned bytes by signed ones. If A and B are alike, B is moved by
/// 128 to the other range, and the sums start from what makes up for that.
template <class A, bool are_alike>
struct VnniBytes : Plain<std::uint32_t> {
  static HWY_INLINE Integers load(const Word* b) {
    return are_alike ? Xor(Plain::load(b), Set(Tag<Word>(), 0x80808080U)) : Plain::load(b);
  }
  static HWY_INLINE Word start(const Word* a, std::int64_t words) {
    const auto* bytes = reinterpret_cast<const A*>(a);
    int total = 0;
    for (std::int64_t i = 0; are_alike && i < 4 * words; ++i) total += bytes[i];
    return total * (std::is_signed_v<A> ? -128 : 128);
  }
  static HWY_INLINE Integers step(Integers a, Integers b, Integers sum) {
    if constexpr (std::is_signed_v<A>) std::swap(a, b);
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#endif

/// Stores the first `count` lanes of a vector for each of the rows.
template <class T>
HWY_NOINLINE void store_edge(const Tiles& tiles, const T* sums, T* c, std::int64_t count) {
  for (std::int64_t row = 0; row < tiles.rows; ++row, sums += kLanes<T>) {
    T* const to = c + tiles.row_offsets[row];
#if HWY_TARGET == HWY_AVX3
    const Tag<T> tag;
    const auto inside = FirstN(tag, count);
    const auto sum = LoadU(tag, sums);
    BlendedStore(tiles.accumulate ? Add(MaskedLoad(inside, tag, to), sum) : sum, inside, tag, to);
#else
#pragma GCC unroll 8
    for (std::int64_t j = 0; j < kLanes<T>; ++j) {
      if (j < count) to[j] = tiles.accumulate ? to[j] + sums[j] : sums[j];
    }
#endif
  }
}

template <class T, std::size_t rows>
HWY_INLINE void store_vectors(const Tiles& tiles, const std::array<Vector<T>, rows>& sums,
                              std::int64_t column) {
  const Tag<T> tag;
  T* const c = reinterpret_cast<T*>(tiles.c) + tiles.vector_offsets[column / kLanes<T>];
  if (column + kLanes<T> > tiles.columns) {
    std::array<T, rows * kLanes<T>> edge;
#pragma GCC unroll 12
    for (std::size_t row = 0; row < rows; ++row) StoreU(sums[row], tag, &edge[row * kLanes<T>]);
    store_edge(tiles, edge.data(), c, tiles.columns - column);
    return;
  }
  const std::int64_t* const offsets = tiles.row_offsets;
  const std::size_t count = tiles.rows;
  const bool accumulate = tiles.accumulate;
#pragma GCC unroll 12
  for (std::size_t row = 0; row < rows; ++row) {
    if (row + kRowUnit > rows && row >= count) break;
    T* const to = c + offsets[row];
    StoreU(accumulate ? Add(LoadU(tag, to), sums[row]) : sums[row], tag, to);
  }
}

enum class Unpacked : std::uint8_t { neither, a, b };

/// Calls `step` so many times, and meanwhile asks for some of the lines.
template <class Step>
HWY_INLINE void repeat(std::int64_t count, const std::byte* const*& lines,
                       const std::byte* const* lines_end, const Step& step) {
  std::int64_t i = -count;
  for (; lines != lines_end && i + kStepsPerPrefetch <= 0; ++lines) {
    __builtin_prefetch(*lines, 0, 2);
#pragma GCC unroll 2
    for (int turn = 0; turn < kStepsPerPrefetch; ++turn) step(i++);
  }
#pragma GCC unroll 2
  for (; i != 0; ++i) step(i);
}

template <class Multiply, Unpacked unpacked, int rows, int vectors,
          class T = typename Multiply::Word>
HWY_INLINE void multiply_tile(const Tiles& tiles, std::int64_t column, const T* starts,
                              const std::byte* const* lines, const std::byte* const* lines_end) {
  const Tag<T> tag;
  std::array<std::array<Vector<T>, rows>, vectors> sums;
#pragma GCC unroll 2
  for (int v = 0; v < vectors; ++v) {
    const T* c = reinterpret_cast<T*>(tiles.c) + tiles.vector_offsets[column / kLanes<T> + v];
#pragma GCC unroll 12
    for (int row = 0; row < rows; ++row) {
      sums[v][row] = Set(tag, starts[row]);
      __builtin_prefetch(c + tiles.row_offsets[row], 1);
    }
  }

  const auto add = [&](const auto& in_a, const auto& in_b) __attribute__((always_inline)) {
    std::array<Vector<T>, vectors> from_b;
#pragma GCC unroll 2
    for (int v = 0; v < vectors; ++v) from_b[v] = Multiply::load(in_b(v));
#pragma GCC unroll 12
    for (int row = 0; row < rows; ++row) {
      const auto from_a = Set(tag, in_a(row));
#pragma GCC unroll 2
      for (int v = 0; v < vectors; ++v)
        sums[v][row] = Multiply::step(from_a, from_b[v], sums[v][row]);
    }
  };
  constexpr std::int64_t kColumns = kVectors * kLanes<T>;
  const Runs& runs = tiles.runs;
  if constexpr (unpacked == Unpacked::a) {
    const T* b = reinterpret_cast<const T*>(tiles.b) + column * tiles.words;
    std::int64_t skipped = runs.skipped;
    for (std::int64_t run = 0, left = tiles.words; left > 0; ++run, skipped = 0) {
      const std::int64_t count = std::min(runs.length - skipped, left);
      left -= count;
      const std::byte* const* const starts_of_run = runs.table + run * runs.rows;
      std::array<const T*, rows> ends;
#pragma GCC unroll 12
      for (int row = 0; row < rows; ++row) {
        // A row that is not stored repeats the last that is.
        const std::int64_t read =
            row + kRowUnit > rows ? std::min<std::int64_t>(row, tiles.rows - 1) : row;
        ends[row] = reinterpret_cast<const T*>(starts_of_run[read]) + skipped + count;
      }
      repeat(count, lines, lines_end, [&](std::int64_t i) __attribute__((always_inline)) {
        add([&](int row) { return ends[row][i]; }, [&](int v) { return b + v * kLanes<T>; });
        b += kColumns;
      });
    }
  } else if constexpr (unpacked == Unpacked::b) {
    const T* const a = reinterpret_cast<const T*>(tiles.a) + tiles.words;
    std::array<const std::byte* const*, vectors> table_ends;
    std::array<std::int64_t, vectors> within;
    for (int v = 0; v < vectors; ++v) {
      const std::int64_t first = runs.skipped + column + v * kLanes<T>;
      table_ends[v] = runs.table + first / runs.length * runs.rows + tiles.words;
      within[v] = first % runs.length;
    }
    repeat(tiles.words, lines, lines_end, [&](std::int64_t i) __attribute__((always_inline)) {
      add([&](int row) { return a[row * kPitch<T> + i]; },
          [&](int v) { return reinterpret_cast<const T*>(table_ends[v][i]) + within[v]; });
    });
  } else {
    const T* const a = reinterpret_cast<const T*>(tiles.a) + tiles.words;
    const T* b = reinterpret_cast<const T*>(tiles.b) + column * tiles.words;
    repeat(tiles.words, lines, lines_end, [&](std::int64_t i) __attribute__((always_inline)) {
      add([&](int row) { return a[row * kPitch<T> + i]; },
          [&](int v) { return b + v * kLanes<T>; });
      b += kColumns;
    });
  }

#pragma GCC unroll 2
  for (int v = 0; v < vectors; ++v) store_vectors<T>(tiles, sums[v], column + v * kLanes<T>);
}

template <class Multiply, Unpacked unpacked, int rows, class T = typename Multiply::Word>
HWY_NOINLINE void multiply_rows(const Tiles& tiles) {
  constexpr std::int64_t kColumns = kVectors * kLanes<T>;
  std::array<T, rows> starts;
  for (int row = 0; row < rows; ++row)
    starts[row] =
        Multiply::start(reinterpret_cast<const T*>(tiles.a) + row * kPitch<T>, tiles.words);
  const std::byte* const* lines = tiles.prefetched.data();
  std::int64_t lines_left = std::ssize(tiles.prefetched);
  const std::int64_t share =
      lines_left == 0 ? 0
                      : std::min(tiles.words / kStepsPerPrefetch,
                                 ceil_div(lines_left, ceil_div(tiles.columns, kColumns)));
  for (std::int64_t column = 0; column < tiles.columns; column += kColumns) {
    const std::int64_t count = std::min(share, lines_left);
    if (tiles.columns - column > kLanes<T>) {
      multiply_tile<Multiply, unpacked, rows, kVectors>(tiles, column, starts.data(), lines,
                                                        lines + count);
    } else {
      multiply_tile<Multiply, unpacked, rows, 1>(tiles, column, starts.data(), lines,
                                                 lines + count);
    }
    lines += count;
    lines_left -= count;
  }
}

template <class Multiply, Unpacked unpacked = Unpacked::neither>
void multiply(const Tiles& tiles) {
  if (tiles.rows > 2L * kRowUnit) return multiply_rows<Multiply, unpacked, kRows>(tiles);
  if (tiles.rows > kRowUnit) return multiply_rows<Multiply, unpacked, 2 * kRowUnit>(tiles);
  multiply_rows<Multiply, unpacked, kRowUnit>(tiles);
}

/// `rate` is in vectors of words a cycle.
template <class Multiply, class T = typename Multiply::Word>
Microkernel describe(std::string_view name, DType a, DType b, DType sum, double rate) {
  return {.name = name,
          .a = a,
          .b = b,
          .sum = sum,
          .rows = kRows,
          .row_unit = kRowUnit,
          .columns = kVectors * kLanes<T>,
          .lanes = kLanes<T>,
          .word_bytes = sizeof(T),
          .word_unit = 1,
          .max_words = kMaxWords<T>,
          .pitch = kPitch<T> * sizeof(T),
          .speed = rate * kLanes<T> * sizeof(T) / itemsize(a),
          .run = multiply<Multiply>};
}

Microkernel plain_microkernel(DType t) {
  if (t == float32) {
    Microkernel kernel = describe<Plain<float>>("vectors", t, t, t, 2);
    kernel.run_unpacked_a = multiply<Plain<float>, Unpacked::a>;
    kernel.run_unpacked_b = multiply<Plain<float>, Unpacked::b>;
    return kernel;
  }
  switch (t) {
    case float64: return describe<Plain<double>>("vectors", t, t, t, 2);
    case uint32: return describe<Plain<std::uint32_t>>("vectors", t, t, t, 1);
    default: return describe<Plain<std::uint64_t>>("vectors", t, t, t, 0.25);
  }
}

void add_narrow_microkernels([[maybe_unused]] DType a, [[maybe_unused]] DType b,
                             [[maybe_unused]] std::vector<Microkernel>* found) {
#if HWY_TARGET == HWY_AVX3
  if (const auto unit = find_matrix_unit(a, b)) found->push_back(*unit);
  if (a == bfloat16 && has_avx512_bfloat16()) {
    // On Intel's processors it takes longer than the same multiplications in float32.
    const double rate = __builtin_cpu_is("intel") ? 0.5 : 1.5;
    found->emplace_back(describe<BFloat16Pairs>("AVX-512 BF16", a, b, float32, rate)).flushes =
        true;
  }
  if (itemsize(a) == 1 && itemsize(b) == 1 && has_avx512_vnni()) {
    Microkernel& kernel =
        found->emplace_back(describe<VnniBytes<std::int8_t, true>>("VNNI", a, b, int32, 2));
    if (a == int8 && b == uint8) kernel.run = multiply<VnniBytes<std::int8_t, false>>;
    if (a == uint8 && b == int8) kernel.run = multiply<VnniBytes<std::uint8_t, false>>;
    if (a == uint8 && b == uint8) kernel.run = multiply<VnniBytes<std::uint8_t, true>>;
  }
  if (a != bfloat16 && has_avx512_vnni())
    found->push_back(describe<VnniPairs>("VNNI pairs", int16, int16, int32, 2));
#endif
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if (a != bfloat16) found->push_back(describe<Int16Pairs>("pairs", int16, int16, int32, 1.5));
#endif
}

template <class T>
HWY_INLINE void interleave(std::uint32_t* HWY_RESTRICT words, const T* HWY_RESTRICT rows,
                           std::int64_t pitch, std::int64_t count) {
  for (std::int64_t j = 0; j < count; ++j) {
    std::uint32_t word = 0;
    for (std::size_t i = 0; i < sizeof word / sizeof(T); ++i)
      word |= std::uint32_t{rows[i * pitch + j]} << 8 * sizeof(T) * i;
    words[j] = word;
  }
}

template <class T>
void interleave_rows(std::byte* panels, std::int64_t panel_bytes, const std::byte* rows,
                     std::int64_t row_bytes, std::int64_t count) {
  constexpr std::int64_t kColumns = kVectors * kLanes<std::uint32_t>;
  const std::int64_t pitch = row_bytes / std::int64_t{sizeof(T)};
  const auto* from = reinterpret_cast<const T*>(rows);
  for (; count >= kColumns; count -= kColumns, from += kColumns, panels += panel_bytes)
    interleave(reinterpret_cast<std::uint32_t*>(panels), from, pitch, kColumns);
  interleave(reinterpret_cast<std::uint32_t*>(panels), from, pitch, count);
}

Interleave word_interleaver(int itemsize) {
  return itemsize == 1 ? interleave_rows<std::uint8_t> : interleave_rows<std::uint16_t>;
}

/// Zero less one wraps around to the greatest.
std::uint16_t least_magnitude(const std::byte* numbers, std::int64_t row_bytes, std::int64_t rows,
                              std::int64_t pitch) {
  const Tag<std::uint16_t> tag;
  const auto one = Set(tag, 1);
  const auto magnitude = Set(tag, 0x7fff);
  auto least = Set(tag, 0xffff);
  for (std::int64_t row = 0; row < rows; ++row, numbers += pitch) {
    const auto* bits = reinterpret_cast<const std::uint16_t*>(numbers);
    for (std::int64_t i = 0; i < row_bytes / 2; i += kLanes<std::uint16_t>)
      least = Min(least, Sub(And(LoadU(tag, bits + i), magnitude), one));
  }
  std::array<std::uint16_t, kLanes<std::uint16_t>> lanes;
  StoreU(least, tag, lanes.data());
  return std::ranges::min(lanes);
}

LeastMagnitude least_magnitude_finder() { return least_magnitude; }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(plain_microkernel);
HWY_EXPORT(add_narrow_microkernels);
HWY_EXPORT(word_interleaver);
HWY_EXPORT(least_magnitude_finder);

Microkernel find_microkernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(plain_microkernel)(dtype); }

std::vector<Microkernel> find_narrow_microkernels(DType a, DType b) {
  std::vector<Microkernel> found;
  HWY_DYNAMIC_DISPATCH(add_narrow_microkernels)(a, b, &found);
  return found;
}

Interleave find_word_interleaving(int itemsize) {
  return HWY_DYNAMIC_DISPATCH(word_interleaver)(itemsize);
}

LeastMagnitude find_least_magnitude() { return HWY_DYNAMIC_DISPATCH(least_magnitude_finder)(); }

}  // namespace plait::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/row_loops.cpp"
#include "backend/cpu/simd/row_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/transposes-inl.h"
#include "backend/cpu/simd/widening-inl.h"
#include "base/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

constexpr bool kHasManyRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

/// The rows of x whose sums are in registers at once. Others take further passes, from the cache.
constexpr int kMaxRows = kHasManyRegisters ? 8 : HWY_TARGET == HWY_AVX2 ? 4 : 1;

/// The vectors of weights that each element of x is multiplied by. In a dot product each is from a
/// stream of its own, since a core draws more from memory when it follows several.
template <int rows>
constexpr int kStreams = rows > kMaxRows                 ? 1
                         : rows == std::max(kMaxRows, 2) ? 3
                                                         : 4;

/// Each pass over the weights asks for its share of those that come next, so that memory is busy
/// all the while.
struct Pass {
  std::int64_t x_row;
  std::int64_t ahead;       // The bytes from the start of a row to the first that it asks for,
  std::int64_t line_share;  // and how far that moves on for each line that it reads.
};

template <int rows, class Run>
HWY_INLINE void run_passes(std::int64_t all_rows, Pass pass, std::int64_t share, const Run& run) {
  for (; all_rows - pass.x_row >= rows; pass.x_row += rows, pass.ahead += share)
    run.template operator()<rows>(pass);
  if constexpr (rows > 1) run_passes<rows / 2>(all_rows, pass, share, run);
}

/// Calls `run<rows>(pass)` until all rows are done, each time with as many as can be.
template <int rows, class W, class Run>
HWY_INLINE void for_each_pass(const RowProduct& product, const Run& run) {
  const auto all_rows = static_cast<unsigned>(product.x_rows);
  const std::int64_t count = all_rows / rows + std::popcount(all_rows % rows);
  run_passes<rows>(all_rows, {0, product.ahead, ceil_div(kLine, count)},
                   product.length * sizeof(W) / count, run);
}

/// Leaves the sum in its register. With every register in use, GCC would otherwise move the sums
/// about, spill some, and load x again for each stream.
template <class V>
HWY_INLINE V add_product(V x, V weights, V sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if constexpr (std::same_as<hn::TFromV<V>, float>) {
    auto raw = sum.raw;
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(weights.raw));
    return V{raw};
  }
#endif
  return multiply_add(x, weights, sum);
}

HWY_INLINE void prefetch(const void* place) { __builtin_prefetch(place, 0, 2); }

/// The rows of weights of one tile, one from each stream. A stream runs through a part of the
/// weights of its own, so that it goes on from one row to the next. If they are not apart, one
/// alone counts.
struct Streams {
  std::int64_t first;
  std::int64_t apart;
};

/// Where a tile of dot products has got to.
template <class T, class W>
struct Place {
  HWY_INLINE Place(const RowProduct& product, const Pass& pass, Streams streams)
      : x(reinterpret_cast<const T*>(product.x) + pass.x_row * kRowStep),
        x_pitch(product.x_pitch),
        weights(reinterpret_cast<const W*>(product.weights) + streams.first * product.pitch),
        stride(streams.apart * product.pitch),
        next(reinterpret_cast<const std::byte*>(weights) + pass.ahead),
        next_step(pass.line_share) {}

  HWY_INLINE void advance() {
    weights += kRowStep;
    x += x_pitch;
  }

  /// Is called once for each line of a row.
  HWY_INLINE void prefetch_lines(int count) {
#pragma GCC unroll 4
    for (int s = 0; s < count; ++s) prefetch(reinterpret_cast<const W*>(next) + s * stride);
    next += next_step;
  }

  const T* x;
  std::int64_t x_pitch;
  const W* weights;
  std::int64_t stride;
  const std::byte* next;
  std::int64_t next_step;
};

/// Sums of each of some rows by each of some vectors.
template <class T, int rows, int vectors = kStreams<rows>>
struct Tile {
  using Row = std::array<Vector<T>, vectors>;

  HWY_INLINE Tile() {
#pragma GCC unroll 32
    for (int i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = Zero(Tag<T>());
  }

  HWY_INLINE void add(int row, Vector<T> x, const Row& weights) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) sums[row][v] = add_product(x, weights[v], sums[row][v]);
  }

  HWY_INLINE void add_step(const T* x, const Row& weights) {
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) add(row, LoadU(Tag<T>(), x + row * kRowStep), weights);
  }

  HWY_INLINE void store_dots(const RowProduct& product, const Pass& pass, Streams streams) const {
    const Tag<T> tag;
    const std::int64_t pitch = product.sums_pitch;
    T* const start =
        reinterpret_cast<T*>(product.sums) + (pass.x_row * pitch + streams.first) * kLanes<T>;
    const bool accumulate = product.accumulate;
#pragma GCC unroll 4
    for (int s = 0; s < vectors; ++s) {
#pragma GCC unroll 8
      for (int row = 0; row < rows; ++row) {
        T* const to = start + (row * pitch + s * streams.apart) * kLanes<T>;
        if (s == 0 || streams.apart > 0)
          StoreU(accumulate ? Add(LoadU(tag, to), sums[row][s]) : sums[row][s], tag, to);
      }
    }
  }

  std::array<Row, rows> sums;
};

/// Calls `multiply<rows>(pass, streams)` for each tile.
template <int most_rows, class W, class Multiply>
HWY_INLINE void for_each_tile(const RowProduct& product, const Multiply& multiply) {
  for_each_pass<most_rows, W>(product, [&]<int rows>(const Pass& pass) {
    const std::int64_t apart = product.rows / kStreams<rows>;
    for (std::int64_t first = 0; first < apart; ++first)
      multiply.template operator()<rows>(pass, Streams{first, apart});
    for (std::int64_t first = apart * kStreams<rows>; first < product.rows; ++first)
      multiply.template operator()<rows>(pass, Streams{first, 0});
  });
}

template <class T, class W, int rows>
HWY_NOINLINE void dot_tile(const RowProduct& product, const Pass& pass, Streams streams) {
  const Tag<T> tag;
  constexpr int kCount = kStreams<rows>;
  constexpr std::int64_t kStepBytes = kRowStep * sizeof(W);
  Place<T, W> at(product, pass, streams);
  Tile<T, rows> tile;
  std::array<Vector<T>, kCount> weights;
  for (std::int64_t step = 0, steps = product.length / kRowStep; step < steps;
       ++step, at.advance()) {
    if (step * kStepBytes % kLine == 0) at.prefetch_lines(kCount);
    if (kStepBytes > kLine) at.prefetch_lines(kCount);
#pragma GCC unroll 4
    for (std::int64_t lane = 0; lane < kRowStep; lane += kLanes<T>) {
#pragma GCC unroll 4
      for (int s = 0; s < kCount; ++s)
        weights[s] = load_widened(tag, at.weights + s * at.stride + lane);
      tile.add_step(at.x + lane, weights);
    }
  }
  // The last step overlaps the one before it, where x is zero.
  const std::int64_t done = -product.length & (kRowStep - 1);
#pragma GCC unroll 1
  for (std::int64_t lane = done - done % kLanes<T>; lane < kRowStep && done > 0;
       lane += kLanes<T>) {
    const auto is_done = FirstN(tag, std::max<std::int64_t>(done - lane, 0));
#pragma GCC unroll 4
    for (int s = 0; s < kCount; ++s)
      weights[s] =
          IfThenZeroElse(is_done, load_widened(tag, at.weights + s * at.stride + lane - done));
    tile.add_step(at.x + lane, weights);
  }
  tile.store_dots(product, pass, streams);
}

template <class T, class W>
void dots(const RowProduct& product) {
  for_each_tile<kMaxRows, W>(product, [&]<int rows>(const Pass& pass, Streams streams) {
    dot_tile<T, W, rows>(product, pass, streams);
  });
}

template <class T>
void add_lanes(std::byte* totals, const std::byte* vectors, std::int64_t count) {
  const Tag<T> tag;
  const auto* from = reinterpret_cast<const T*>(vectors);
  for (std::int64_t first = 0; first < count; first += kLanes<T>) {
    auto total = Zero(tag);
    for (std::int64_t i = 0; i < kLanes<T>; i += kSquare<T>) {
      const auto place = [&](int lane) { return from + (first + lane) * kLanes<T> + i; };
      for (const auto& terms : load_transposed(tag, place)) total = Add(total, terms);
    }
    StoreU(total, tag, reinterpret_cast<T*>(totals) + first);
  }
}

/// For some vectors from column `j` on, of which the first `done` lanes are left alone.
template <class T, class W, int rows, int vectors>
HWY_INLINE void axpy_tile(const RowProduct& product, std::int64_t x_row, std::int64_t j,
                          std::int64_t done, std::int64_t ahead) {
  const Tag<T> tag;
  Tile<T, rows, vectors> tile;
  const T* x = reinterpret_cast<const T*>(product.x) + x_row * product.x_pitch;
  const W* weights = reinterpret_cast<const W*>(product.weights) + j;
  for (const T* end = x + product.rows; x != end; ++x, weights += product.pitch) {
    std::array<Vector<T>, vectors> loaded;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      if (v * kLanes<T> * sizeof(W) % kLine == 0)
        prefetch(reinterpret_cast<const std::byte*>(weights + v * kLanes<T>) + ahead);
      loaded[v] = load_widened(tag, weights + v * kLanes<T>);
    }
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) tile.add(row, Set(tag, x[row * product.x_pitch]), loaded);
  }
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
    T* const to = reinterpret_cast<T*>(product.sums) + (x_row + row) * product.sums_pitch + j;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      const auto sum = tile.sums[row][v];
      const auto terms = vectors == 1 ? IfThenZeroElse(FirstN(tag, done), sum) : sum;
      StoreU(Add(LoadU(tag, to + v * kLanes<T>), terms), tag, to + v * kLanes<T>);
    }
  }
}

template <class T, class W>
HWY_FLATTEN void axpys(const RowProduct& given) {
  const RowProduct product = given;
  for_each_pass<kMaxRows, W>(product, [&]<int rows>(const Pass& pass) {
    constexpr std::int64_t kWidth = kStreams<rows> * kLanes<T>;
    constexpr std::int64_t kBytes = kWidth * sizeof(W);
    const std::int64_t lag = kBytes - kBytes * pass.line_share / kLine;
    std::int64_t ahead = pass.ahead;
    std::int64_t j = 0;
    for (; j + kWidth <= product.length; j += kWidth, ahead -= lag)
      axpy_tile<T, W, rows, kStreams<rows>>(product, pass.x_row, j, 0, ahead);
    // The last vector overlaps the one before it.
    for (; j < product.length; j += kLanes<T>) {
      const std::int64_t start = std::min(j, product.length - kLanes<T>);
      axpy_tile<T, W, rows, 1>(product, pass.x_row, start, j - start, ahead);
    }
  });
}

template <class T, class W = T>
constexpr RowLoops kLoops{kLanes<T>, dots<T, W>, add_lanes<T>, axpys<T, W>};

RowLoops row_loops(DType sums, DType weights) {
  if (sums == uint32 && weights == int8) return kLoops<std::uint32_t, std::int8_t>;
  if (sums == float32 && weights == bfloat16) return kLoops<float, BFloat16>;
  if (sums == float32 && weights == float16) return kLoops<float, Float16>;
  if (sums != weights) return {};
  switch (sums) {
    case float32: return kLoops<float>;
    case float64: return kLoops<double>;
    case uint32: return kLoops<std::uint32_t>;
    default: return {};
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(row_loops);

RowLoops find_row_loops(DType sums, DType weights) {
  return HWY_DYNAMIC_DISPATCH(row_loops)(sums, weights);
}

}  // namespace plait::cpu
#endif

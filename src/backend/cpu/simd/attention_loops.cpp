#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/attention_loops.cpp"
#include "backend/cpu/simd/attention_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>
#include <algorithm>
#include <array>
#include <limits>

#include "backend/cpu/simd/hot_maths-inl.h"
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/widening-inl.h"
#include "base/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

/// In a row of a tile. More make fewer passes over the keys; fewer follow a mask's edge closer.
constexpr int kVectors = 4;

/// The sums of a product fill the registers that a row of B and an element of A leave free.
constexpr int kProductRows = 6;
constexpr int kProductVectors = kHas32Registers ? 4 : 2;

/// So many weights are summed before they join a softmax's total.
constexpr int kWeightsSummedApart = 8;

/// A chain holds these in half of the registers.
constexpr int kChainRows = kHas32Registers ? 4 : 2;

template <class T>
constexpr std::int64_t kColumns = kVectors * kLanes<T>;
template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T, int rows, int vectors>
HWY_INLINE void multiply_panel(const TileProduct& product, const T* a, const T* b, T* c) {
  const Tag<T> tag;
  const auto [row_step, step] = product.a_steps;
  std::array<Vector<T>, std::size_t{rows} * vectors> sums;
#pragma GCC unroll 24
  for (auto& sum : sums) sum = Zero(tag);
  const T* const end = b + product.depth * kColumns<T>;
#pragma GCC unroll 2
  for (std::int64_t at = 0; b != end; b += kColumns<T>, at += step) {
    std::array<Vector<T>, vectors> from_b;
#pragma GCC unroll 24
    for (int v = 0; v < vectors; ++v) from_b[v] = Load(tag, b + v * kLanes<T>);
#pragma GCC unroll 24
    for (int row = 0; row < rows; ++row) {
      const auto from_a = Set(tag, (a + row * row_step)[at]);
#pragma GCC unroll 24
      for (int v = 0; v < vectors; ++v) {
        sums[row * vectors + v] = MulAdd(from_a, from_b[v], sums[row * vectors + v]);
      }
    }
  }
  const bool accumulate = product.accumulate;
  const auto scale = Set(tag, static_cast<T>(product.scale));
#pragma GCC unroll 24
  for (int i = 0; i < rows * vectors; ++i) {
    T* const to = c + i / vectors * kColumns<T> + i % vectors * kLanes<T>;
    Store(accumulate ? Add(Load(tag, to), sums[i]) : Mul(sums[i], scale), tag, to);
  }
}

/// The rows from `first` on, of the vectors from `column` on.
template <class T, int rows, int vectors>
HWY_NOINLINE void multiply_rows(const TileProduct& product, std::int64_t first,
                                std::int64_t column) {
  const Upcoming& upcoming = product.upcoming;
  const std::int64_t share =
      column == 0 && upcoming.count > 0 ? ceil_div(upcoming.count, product.rows) : 0;
  for (; first + rows <= product.rows; first += rows) {
    for (std::int64_t run = first * share; run < std::min((first + rows) * share, upcoming.count);
         ++run) {
      for (std::int64_t at = 0; at < upcoming.bytes; at += kLine)
        __builtin_prefetch(upcoming.first + run * upcoming.pitch + at, 0, 2);
    }
    multiply_panel<T, rows, vectors>(
        product, reinterpret_cast<const T*>(product.a) + first * product.a_steps[0],
        reinterpret_cast<const T*>(product.b) + column,
        reinterpret_cast<T*>(product.c) + first * kColumns<T> + column);
  }
  if constexpr (rows > 1) {
    if (first < product.rows)
      multiply_rows<T, (rows > 2 ? rows - 2 : 1), vectors>(product, first, column);
  }
}

template <class T, int vectors = kProductVectors>
HWY_INLINE void multiply_columns(const TileProduct& product, std::int64_t column) {
  for (; product.columns - column > (vectors - 1) * kLanes<T>; column += vectors * kLanes<T>)
    multiply_rows<T, kProductRows, vectors>(product, 0, column);
  if constexpr (vectors > 1) multiply_columns<T, vectors - 1>(product, column);
}

template <class T>
void multiply(const TileProduct& product) {
  multiply_columns<T>(product, 0);
  if (product.accumulate) return;
  for (std::int64_t j = round_up(product.columns, kLanes<T>); j < kColumns<T>; j += kLanes<T>) {
    for (std::int64_t row = 0; row < product.rows; ++row)
      Store(Zero(Tag<T>()), Tag<T>(), reinterpret_cast<T*>(product.c) + row * kColumns<T> + j);
  }
}

template <class T>
void multiply_zero_wins(const TileProduct& product, std::int64_t pitch) {
  const Tag<T> tag;
  const auto zero = Zero(tag);
  for (std::int64_t row = 0; row < product.rows; ++row) {
    const T* const a = reinterpret_cast<const T*>(product.a) + row * product.a_steps[0];
    for (std::int64_t j = 0; j < product.columns; j += kLanes<T>) {
      auto sum = zero;
      for (std::int64_t k = 0; k < product.depth; ++k) {
        const auto x = Set(tag, a[k * product.a_steps[1]]);
        const auto y = Load(tag, reinterpret_cast<const T*>(product.b) + k * pitch + j);
        sum = MulAdd(IfThenZeroElse(Eq(y, zero), x), IfThenZeroElse(Eq(x, zero), y), sum);
      }
      T* const to = reinterpret_cast<T*>(product.c) + row * pitch + j;
      Store(Add(Load(tag, to), sum), tag, to);
    }
  }
}

/// NaN stays NaN.
template <class V>
HWY_INLINE V at_most(V x, V limit) {
  constexpr bool kMinGivesSecond = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
  return kMinGivesSecond ? Min(limit, x) : IfThenElse(Gt(x, limit), limit, x);
}

HWY_INLINE Vector<float> exp_nonpositive(Vector<float> x) {
  const auto [exponent, fraction] = hot::split_exponential(x);
  const auto scale = hot::power_of_two(exponent);
  return IfThenZeroElse(Lt(x, hot::splat(-87.0F)), MulAdd(fraction, scale, scale));
}

HWY_INLINE Vector<double> exp_nonpositive(Vector<double> x) {
  const Tag<double> tag;
  return IfThenElse(Eq(x, x), hn::Exp(tag, Max(x, Set(tag, -750))), x);
}

template <class T>
void capped_exp(std::byte* out, const std::byte* tile, const Link& shift, std::int64_t rows) {
  const Tag<T> tag;
  const auto for_each_vector = [&](auto load_shift) __attribute__((always_inline)) {
    const T* shifts = reinterpret_cast<const T*>(shift.operand);
    const std::int64_t step = shift.row_step;
    for (std::int64_t row = 0; row < rows * kColumns<T>; row += kColumns<T>, shifts += step) {
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < kColumns<T>; j += kLanes<T>) {
        const auto x =
            Sub(Load(tag, reinterpret_cast<const T*>(tile) + row + j), load_shift(shifts, j));
        Store(exp_nonpositive(at_most(x, Zero(tag))), tag, reinterpret_cast<T*>(out) + row + j);
      }
    }
  };
  if (shift.is_broadcast) {
    for_each_vector([&](const T* row, std::int64_t /*j*/) { return Set(tag, *row); });
  } else {
    for_each_vector([&](const T* row, std::int64_t j) { return LoadU(tag, row + j); });
  }
}

template <class T, int rows>
HWY_INLINE void run_chain_rows(T* out, std::span<const Link> links, std::int64_t first) {
  using V = Vector<T>;
  using enum Link::Kind;
  const Tag<T> tag;
  std::array<V, std::size_t{rows} * kVectors> held;
#pragma GCC unroll 24
  for (V& x : held) x = Zero(tag);
  for (const Link& link : links) {
    const auto combine = [&](auto op) __attribute__((always_inline)) {
      const std::int64_t step = link.row_step;
      const T* const operand = reinterpret_cast<const T*>(link.operand) + first * step;
      if (link.is_broadcast) {
#pragma GCC unroll 24
        for (int i = 0; i < rows * kVectors; ++i) {
          held[i] = op(held[i], Set(tag, operand[i / kVectors * step]));
        }
      } else {
#pragma GCC unroll 24
        for (int i = 0; i < rows * kVectors; ++i) {
          held[i] =
              op(held[i], LoadU(tag, operand + i / kVectors * step + i % kVectors * kLanes<T>));
        }
      }
    };
    switch (link.kind) {
      case load: combine([](V /*x*/, V y) { return y; }); break;
      case add: combine([](V x, V y) { return Add(x, y); }); break;
      case subtract: combine([](V x, V y) { return Sub(x, y); }); break;
      case subtract_from: combine([](V x, V y) { return Sub(y, x); }); break;
      case multiply: combine([](V x, V y) { return Mul(x, y); }); break;
      case at_most: combine([](V x, V y) { return HWY_NAMESPACE::at_most(x, y); }); break;
      case zero_where_equal: {
        const V number = Set(tag, static_cast<T>(link.number));
        combine([&](V x, V y) { return IfThenZeroElse(Eq(y, number), x); });
        break;
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < rows * kVectors; ++i) {
    Store(held[i], tag, out + first * kColumns<T> + i * kLanes<T>);
  }
}

template <class T>
HWY_FLATTEN void run_chain(std::byte* out, std::span<const Link> links, std::int64_t rows) {
  T* const tile = reinterpret_cast<T*>(out);
  std::int64_t row = 0;
  for (; row + kChainRows <= rows; row += kChainRows)
    run_chain_rows<T, kChainRows>(tile, links, row);
  for (; row < rows; ++row) run_chain_rows<T, 1>(tile, links, row);
}

/// What is subtracted from scores. While all are minus infinity, it must not be that too.
template <class V>
HWY_INLINE V shift_for(V highest) {
  return IfThenZeroElse(Eq(highest, Set(hn::DFromV<V>(), -kInfinity<hn::TFromV<V>>)), highest);
}

template <class T>
void softmax_of_columns(std::byte* tile, std::int64_t rows, const OnlineSoftmax& state) {
  const Tag<T> tag;
  T* const first = reinterpret_cast<T*>(tile);
  T* const end = first + rows * kColumns<T>;
  T* const highest = reinterpret_cast<T*>(state.highest);
  T* const total = reinterpret_cast<T*>(state.total);
  T* const rescale = reinterpret_cast<T*>(state.rescale);
  std::array<Vector<T>, kVectors> top;
#pragma GCC unroll 24
  for (int v = 0; v < kVectors; ++v) top[v] = Load(tag, highest + v * kLanes<T>);
  for (const T* row = first; row != end; row += kColumns<T>) {
#pragma GCC unroll 24
    for (int v = 0; v < kVectors; ++v) {
      top[v] = Max(top[v], Load(tag, row + v * kLanes<T>));
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    const std::int64_t j = v * kLanes<T>;
    const auto shift = shift_for(top[v]);
    const auto weigh = [&](std::int64_t row) __attribute__((always_inline)) {
      T* const score = first + row * kColumns<T> + j;
      const auto weight = exp_nonpositive(Sub(Load(tag, score), shift));
      Store(weight, tag, score);
      return weight;
    };
    // The total's error is common to all of a query's weights, and so never averages out.
    auto sum = Zero(tag);
    std::int64_t row = 0;
    for (; row + kWeightsSummedApart <= rows; row += kWeightsSummedApart) {
      auto part = weigh(row);
#pragma GCC unroll 8
      for (int i = 1; i < kWeightsSummedApart; ++i) part = Add(part, weigh(row + i));
      sum = Add(sum, part);
    }
    for (; row < rows; ++row) sum = Add(sum, weigh(row));
    const auto factor = exp_nonpositive(Sub(Load(tag, highest + j), shift));
    Store(factor, tag, rescale + j);
    Store(MulAdd(Load(tag, total + j), factor, sum), tag, total + j);
    Store(top[v], tag, highest + j);
  }
}

template <class T>
void softmax_of_rows(std::byte* tile, std::int64_t rows, const OnlineSoftmax& state) {
  const Tag<T> tag;
  T* row = reinterpret_cast<T*>(tile);
  T* const highest = reinterpret_cast<T*>(state.highest);
  T* const total = reinterpret_cast<T*>(state.total);
  for (std::int64_t i = 0; i < rows; ++i, row += kColumns<T>) {
    const auto before = Set(tag, highest[i]);
    auto top = before;
    for (int v = 0; v < kVectors; ++v) top = Max(top, Load(tag, row + v * kLanes<T>));
    highest[i] = GetLane(MaxOfLanes(tag, top));
    const auto shift = shift_for(Set(tag, highest[i]));
    auto sum = Zero(tag);
    for (int v = 0; v < kVectors; ++v) {
      const auto weight = exp_nonpositive(Sub(Load(tag, row + v * kLanes<T>), shift));
      Store(weight, tag, row + v * kLanes<T>);
      sum = Add(sum, weight);
    }
    const T factor = GetLane(exp_nonpositive(Sub(before, shift)));
    reinterpret_cast<T*>(state.rescale)[i] = factor;
    total[i] = total[i] * factor + GetLane(SumOfLanes(tag, sum));
  }
}

template <class T>
bool all_finite(const std::byte* numbers, std::int64_t count) {
  const Tag<T> tag;
  auto found = Zero(tag);
  for (std::int64_t i = 0; i < count; i += kLanes<T>) {
    const auto x = Load(tag, reinterpret_cast<const T*>(numbers) + i);
    found = Or(found, Sub(x, x));
  }
  return AllTrue(tag, Eq(found, found));
}

template <class T>
constexpr AttentionLoops kLoops{kColumns<T>,        multiply<T>,   multiply_zero_wins<T>,
                                run_chain<T>,       capped_exp<T>, softmax_of_columns<T>,
                                softmax_of_rows<T>, all_finite<T>};

AttentionLoops attention_loops(DType dtype) {
  return dtype == float64 ? kLoops<double> : kLoops<float>;
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(attention_loops);

AttentionLoops find_attention_loops(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(attention_loops)(dtype);
}

}  // namespace plait::cpu
#endif

// The loops that reduce a piece of some rows.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/reducers.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "backend/cpu/simd/simd.h"

#include "backend/cpu/simd/functors.h"
#include "backend/cpu/simd/ordered-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using kernel::Op;

/// What is reduced: the elements of an array,
template <class T>
struct Elements {
  const T* values;

  static Elements of(const Piece& piece) { return {reinterpret_cast<const T*>(piece.first)}; }
  HWY_INLINE Elements operator+(std::int64_t count) const { return {values + count}; }
  template <class D>
  HWY_INLINE auto load(D tag) const {
    return LoadU(tag, values);
  }
};

/// or the products of those of two.
template <class T>
struct Products {
  Elements<T> a;
  Elements<T> b;

  static Products of(const Piece& piece) {
    return {Elements<T>::of(piece), {reinterpret_cast<const T*>(piece.second)}};
  }
  HWY_INLINE Products operator+(std::int64_t count) const { return {a + count, b + count}; }
  template <class D>
  HWY_INLINE auto load(D tag) const {
    return in_order<Op::multiply>(a.load(tag), b.load(tag));
  }
};

/// Reduces with the binary op `op`, a block of independent accumulators at a time.
template <Op op, class T, class Terms = Elements<T>>
class Fold {
 public:
  static T row(Terms in, std::int64_t length) {
    // NaNs are looked for apart from the least or the greatest, which takes fewer instructions.
    auto nans = FirstN(Tag(), 0);
    const auto note = [&](hn::Vec<Tag> x) {
      if constexpr (kSeeksNan) nans = Or(nans, IsNaN(x));
      return x;
    };
    constexpr int kSums = lanes_of_fold(sizeof(T)) / kLanes;
    std::array<hn::Vec<Tag>, kSums> sums;
    sums.fill(Set(Tag(), identity()));
    const auto take = [&](int vectors) {
      for (int i = 0; i < vectors; ++i)
        sums[i] = plain(sums[i], note((in + i * kLanes).load(Tag())));
      in = in + vectors * kLanes;
    };
#pragma GCC unroll 2
    for (std::int64_t turns = length / (kSums * kLanes); turns > 0; --turns) take(kSums);
    for (int half = kSums / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) sums[i] = plain(sums[i], sums[i + half]);
      if ((length & (half * kLanes)) != 0) take(half);
    }
    const T result = across(Tag(), sums[0], in, length);
    return kSeeksNan && (is_nan(result) || !AllFalse(Tag(), nans))
               ? std::numeric_limits<T>::quiet_NaN()
               : result;
  }

  static void fold(Partial into, const Piece& piece, bool fresh) {
    auto* out = reinterpret_cast<T*>(into.first);
    const Terms in = Terms::of(piece);
    if (!piece.vertical) {
      for (std::int64_t r = 0; r < piece.rows; ++r) {
        const T result = row(in + r * piece.length, piece.length);
        if (fresh || !is_nan(out[r])) out[r] = fresh ? result : apply<op>(out[r], result);
      }
      return;
    }
    // To fill the vectors, first take a block of steps at a time, as if it were one.
    const std::int64_t groups = piece.is_narrow ? piece.length / kBlock : 0;
    if (groups > 1) {
      std::array<T, std::size_t{kBlock} * kBlock> wide;
      columns(wide.data(), in, piece.rows * kBlock, groups, true);
      std::fill_n(wide.begin() + piece.rows * kBlock, kBlock, T{});
      columns(out, Elements<T>{wide.data()}, piece.rows, kBlock, fresh);
      columns(out, in + groups * kBlock * piece.rows, piece.rows, piece.length % kBlock, false);
    } else {
      columns(out, in, piece.rows, piece.length, fresh);
    }
  }

  static void merge(Partial into, Partial later, std::int64_t rows, bool fresh) {
    columns(reinterpret_cast<T*>(into.first), Elements<T>{reinterpret_cast<T*>(later.first)}, rows,
            1, fresh);
  }

 private:
  using Tag = hn::CappedTag<T, kBlock>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag());
  static constexpr int kVectors = kBlock / kLanes;
  using Block = std::array<hn::Vec<Tag>, kVectors>;
  static constexpr bool kSeeksNan =
      std::floating_point<T> && (op == Op::minimum || op == Op::maximum);

  static constexpr T identity() {
    using Limits = std::numeric_limits<T>;
    if (op == Op::minimum) return Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (op == Op::maximum) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    return op == Op::add ? 0 : 1;
  }

  /// Min and Max differ between targets on NaN.
  template <class V>
  static HWY_INLINE V plain(V a, V b) {
    if constexpr (op == Op::add || op == Op::multiply) {
      return in_order<op>(a, b);
    } else {
      return op == Op::minimum ? Min(a, b) : Max(a, b);
    }
  }

  /// All bits set is a NaN too.
  template <class V>
  static HWY_INLINE V combine(V a, V b) {
    if constexpr (kSeeksNan)
      return Or(plain(a, b), VecFromMask(hn::DFromV<V>(), Or(IsNaN(a), IsNaN(b))));
    return plain(a, b);
  }

  /// Merges the lanes of `v`, and the terms that are left of a row of `length`.
  template <class D>
  static HWY_INLINE T across(D /*tag*/, hn::Vec<D> v, [[maybe_unused]] Terms in,
                             [[maybe_unused]] std::int64_t length) {
    if constexpr (hn::MaxLanes(D()) == 1) {
      return GetLane(v);
    } else {
#if HWY_TARGET != HWY_SCALAR
      const hn::Half<D> half;
      const auto merged = combine(LowerHalf(half, v), UpperHalf(half, v));
      const std::int64_t left = length & hn::MaxLanes(half);
      return across(half, left == 0 ? merged : combine(merged, in.load(half)), in + left, length);
#endif
    }
  }

  template <class In>
  static HWY_INLINE void add_block(Block& sums, In in) {
    for (int i = 0; i < kVectors; ++i) sums[i] = combine(sums[i], (in + i * kLanes).load(Tag()));
  }

  template <class In>
  static void columns(T* out, In in, std::int64_t width, std::int64_t length, bool fresh) {
    if (length == 0) return;
    for (std::int64_t column = 0; column < width; column += kBlock) {
      Block sums;
      for (int i = 0; i < kVectors; ++i) {
        sums[i] = (in + column + i * kLanes).load(Tag());
        if constexpr (kSeeksNan) sums[i] = combine(sums[i], sums[i]);
      }
      for (std::int64_t step = 1; step < length; ++step)
        add_block(sums, in + step * width + column);
      for (int i = 0; i < kVectors; ++i) {
        T* const at = out + column + i * kLanes;
        StoreU(fresh ? sums[i] : combine(LoadU(Tag(), at), sums[i]), Tag(), at);
      }
    }
  }
};

/// Finds the first position of the minimum or the maximum.
template <Op op, class T>
class Position {
 public:
  static void fold(Partial into, const Piece& piece, bool fresh) {
    auto* HWY_RESTRICT best = reinterpret_cast<T*>(into.first);
    auto* HWY_RESTRICT where = reinterpret_cast<std::int64_t*>(into.second);
    const auto* in = reinterpret_cast<const T*>(piece.first);
    const auto [first, second, rows, length, start, vertical, is_narrow] = piece;
    if (!vertical) {
      for (std::int64_t r = 0; r < rows; ++r, in += length) {
        const T value = Fold<op, T>::row({in}, length);
        if (!fresh && !beats(value, best[r])) continue;
        best[r] = value;
        where[r] = start + find(in, value);
      }
      return;
    }
    if (fresh) {
      std::copy_n(in, rows, best);
      std::fill_n(where, rows, start);
    }
    for (std::int64_t step = fresh ? 1 : 0; step < length; ++step) {
      for (std::int64_t r = 0; r < rows; ++r) {
        const T value = in[step * rows + r];
        const bool better = beats(value, best[r]);
        best[r] = better ? value : best[r];
        where[r] = better ? start + step : where[r];
      }
    }
  }

  static void merge(Partial into, Partial later, std::int64_t rows, bool fresh) {
    auto* best = reinterpret_cast<T*>(into.first);
    const auto* values = reinterpret_cast<const T*>(later.first);
    for (std::int64_t r = 0; r < rows; ++r) {
      if (!fresh && !beats(values[r], best[r])) continue;
      best[r] = values[r];
      std::memcpy(into.second + r * sizeof(std::int64_t), later.second + r * sizeof(std::int64_t),
                  sizeof(std::int64_t));
    }
  }

 private:
  static HWY_INLINE bool beats(T value, T best) {
    const bool no_better = op == Op::minimum ? value >= best : value <= best;
    return !no_better && !is_nan(best);
  }

  /// The first position of a value that is known to be there.
  static std::int64_t find(const T* in, T value) {
    const hn::CappedTag<T, kBlock> tag;
    for (std::size_t i = 0;; i += Lanes(tag)) {
      const auto x = LoadU(tag, in + i);
      const std::int64_t lane =
          FindFirstTrue(tag, is_nan(value) ? Not(Eq(x, x)) : Eq(x, Set(tag, value)));
      if (lane >= 0) return static_cast<std::int64_t>(i) + lane;
    }
  }
};

template <class T>
struct ComplexProduct {
  static void fold(Partial into, const Piece& piece, bool fresh) {
    const auto* real = reinterpret_cast<const T*>(piece.first);
    const auto* imag = reinterpret_cast<const T*>(piece.second);
    for (std::int64_t r = 0; r < piece.rows; ++r) {
      T& re = reinterpret_cast<T*>(into.first)[r];
      T& im = reinterpret_cast<T*>(into.second)[r];
      for (std::int64_t step = 0; step < piece.length; ++step) {
        const std::int64_t at = piece.vertical ? step * piece.rows + r : r * piece.length + step;
        const bool first = fresh && step == 0;
        const T product = first ? real[at] : re * real[at] - im * imag[at];
        im = first ? imag[at] : re * imag[at] + im * real[at];
        re = product;
      }
    }
  }

  static void merge(Partial into, Partial later, std::int64_t rows, bool fresh) {
    fold(into, {later.first, later.second, rows, 1, 0, true, false}, fresh);
  }
};

template <class R>
constexpr Reducer kReducer{R::fold, R::merge};

template <class T>
Reducer reducer_for(Op op) {
  if (op == Op::min) return kReducer<Fold<Op::minimum, T>>;
  if (op == Op::max) return kReducer<Fold<Op::maximum, T>>;
  if (op == Op::argmin) return kReducer<Position<Op::minimum, T>>;
  if (op == Op::argmax) return kReducer<Position<Op::maximum, T>>;
  if constexpr (std::floating_point<T>) {
    if (op == Op::complex_prod) return kReducer<ComplexProduct<T>>;
  }
  if constexpr (std::floating_point<T> || sizeof(T) == 8) {
    if (op == Op::sum) return kReducer<Fold<Op::add, Wrapping<T>>>;
    if (op == Op::prod) return kReducer<Fold<Op::multiply, Wrapping<T>>>;
  }
  return {};
}

Reducer reducer(Op op, DType dtype) {
  return with_lane_type(dtype, [&]<class T>() { return reducer_for<T>(op); });
}

Reducer product_summer(DType dtype) {
  return dtype == float32 ? kReducer<Fold<Op::add, float, Products<float>>>
                          : kReducer<Fold<Op::add, double, Products<double>>>;
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(product_summer);
HWY_EXPORT(reducer);

Reducer find_reducer(kernel::Op op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(reducer)(op, dtype);
}

Reducer find_sum_of_products(DType dtype) { return HWY_DYNAMIC_DISPATCH(product_summer)(dtype); }

}  // namespace plait::cpu
#endif

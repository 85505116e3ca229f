// The Maps of the transcendental functions: plait's own where they are faster, and else SLEEF's.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/maths.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <cmath>
#include <concepts>

#include "backend/cpu/simd/hot_maths-inl.h"
#include "backend/cpu/simd/loops-inl.h"
#include "backend/cpu/simd/power-inl.h"

// SLEEF's name for a function on this target's vectors. In the `finz` forms a lane's result does
// not depend on its neighbours, which differ between a fused kernel and an unfused one.
#undef PLAIT_SLEEF_FLOAT
#undef PLAIT_SLEEF_DOUBLE
#if HWY_TARGET == HWY_AVX3
#define PLAIT_SLEEF_FLOAT(name, ulp) Sleef_finz_##name##f16_##ulp##avx512f
#define PLAIT_SLEEF_DOUBLE(name, ulp) Sleef_finz_##name##d8_##ulp##avx512f
#elif HWY_TARGET == HWY_AVX2
#define PLAIT_SLEEF_FLOAT(name, ulp) Sleef_finz_##name##f8_##ulp##avx2
#define PLAIT_SLEEF_DOUBLE(name, ulp) Sleef_finz_##name##d4_##ulp##avx2
#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#define PLAIT_SLEEF_FLOAT(name, ulp) Sleef_finz_##name##f4_##ulp##advsimd
#define PLAIT_SLEEF_DOUBLE(name, ulp) Sleef_finz_##name##d2_##ulp##advsimd
#endif

// Defines `library::name<T>`, a Map. sleef.h declares a function only where the whole file is
// compiled for its instruction set, hence the declarations here. Without SLEEF's vectors the C
// library's function serves.
#undef PLAIT_UNARY
#undef PLAIT_BINARY
#ifdef PLAIT_SLEEF_FLOAT
#define PLAIT_UNARY(name, ulp)                                                                  \
  extern "C" Raw<float> PLAIT_SLEEF_FLOAT(name, ulp)(Raw<float>);                               \
  extern "C" Raw<double> PLAIT_SLEEF_DOUBLE(name, ulp)(Raw<double>);                            \
  template <class T>                                                                            \
  constexpr Map name = std::same_as<T, float> ? map_raw<float, PLAIT_SLEEF_FLOAT(name, ulp), 1> \
                                              : map_raw<double, PLAIT_SLEEF_DOUBLE(name, ulp), 1>
#define PLAIT_BINARY(name, ulp)                                                                 \
  extern "C" Raw<float> PLAIT_SLEEF_FLOAT(name, ulp)(Raw<float>, Raw<float>);                   \
  extern "C" Raw<double> PLAIT_SLEEF_DOUBLE(name, ulp)(Raw<double>, Raw<double>);               \
  template <class T>                                                                            \
  constexpr Map name = std::same_as<T, float> ? map_raw<float, PLAIT_SLEEF_FLOAT(name, ulp), 2> \
                                              : map_raw<double, PLAIT_SLEEF_DOUBLE(name, ulp), 2>
#else
#define PLAIT_UNARY(name, ulp)                                \
  template <class T>                                          \
  T scalar_##name(T x) {                                      \
    return static_cast<T>(std::name(static_cast<double>(x))); \
  }                                                           \
  template <class T>                                          \
  constexpr Map name = map_unary<scalar_##name<T>, T>
#define PLAIT_BINARY(name, ulp) \
  template <class T>            \
  T scalar_##name(T a, T b) {   \
    return std::name(a, b);     \
  }                             \
  template <class T>            \
  constexpr Map name = map_binary<scalar_##name<T>, T>
#endif

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T, auto function>
void map_vectors(std::byte* out, const Source& a, const Source& /*b*/, const Source& /*c*/,
                 std::int64_t blocks) {
  const hn::ScalableTag<T> tag;
  Cursor<T> cursor(a);
  for (auto* to = reinterpret_cast<T*>(out); blocks > 0; --blocks, to += kBlock) {
    const T* from = cursor.next();
    for (std::size_t i = 0; i < kBlock; i += Lanes(tag)) {
      StoreU(function(LoadU(tag, from + i)), tag, to + i);
    }
  }
}

void map_powers(std::byte* out, const Source& a, const Source& b, const Source& /*c*/,
                std::int64_t blocks) {
  Cursor<float> bases(a);
  Cursor<float> exponents(b);
  for (auto* to = reinterpret_cast<float*>(out); blocks > 0; --blocks, to += kBlock)
    wide::pow(to, bases.next(), exponents.next());
}

namespace library {

#ifdef PLAIT_SLEEF_FLOAT
template <class T>
using Raw = decltype(hn::Vec<hn::ScalableTag<T>>::raw);

template <class T, auto function, int arity>
void map_raw(std::byte* out, const Source& a, const Source& b, const Source& /*c*/,
             std::int64_t blocks) {
  const hn::ScalableTag<T> tag;
  Cursor<T> first(a);
  Cursor<T> second(arity == 2 ? b : a);
  for (auto* to = reinterpret_cast<T*>(out); blocks > 0; --blocks, to += kBlock) {
    const T* x = first.next();
    [[maybe_unused]] const T* y = second.next();
    for (std::size_t i = 0; i < kBlock; i += Lanes(tag)) {
      auto value = LoadU(tag, x + i);
      if constexpr (arity == 1) {
        value.raw = function(value.raw);
      } else {
        value.raw = function(value.raw, LoadU(tag, y + i).raw);
      }
      StoreU(value, tag, to + i);
    }
  }
}
#endif

// u10 and u35 are within 1 and 3.5 ULP.
PLAIT_UNARY(exp, u10);
PLAIT_UNARY(log, u10);
PLAIT_UNARY(log2, u10);
PLAIT_UNARY(log10, u10);
PLAIT_UNARY(sin, u35);
PLAIT_UNARY(cos, u35);
PLAIT_UNARY(tan, u35);
PLAIT_UNARY(asin, u35);
PLAIT_UNARY(acos, u35);
PLAIT_UNARY(atan, u35);
PLAIT_UNARY(erf, u10);
PLAIT_BINARY(pow, u10);
PLAIT_BINARY(atan2, u35);

}  // namespace library

namespace {

using kernel::Op;

/// SLEEF's `pow` overflows early, so the C library decides wherever it gives infinity.
void map_double_powers(std::byte* out, const Source& a, const Source& b, const Source& c,
                       std::int64_t blocks) {
  library::pow<double>(out, a, b, c, blocks);
  Cursor<double> bases(a);
  Cursor<double> exponents(b);
  for (auto* to = reinterpret_cast<double*>(out); blocks > 0; --blocks, to += kBlock) {
    const double* x = bases.next();
    const double* y = exponents.next();
    int infinite = 0;
    for (int i = 0; i < kBlock; ++i)
      infinite += std::abs(to[i]) > std::numeric_limits<double>::max() ? 1 : 0;
    for (int i = 0; infinite > 0 && i < kBlock; ++i) {
      if (std::isinf(to[i])) to[i] = std::pow(x[i], y[i]);
    }
  }
}

/// Within 1.3 ULP. A power of two keeps the squares from overflowing or vanishing.
template <class T>
HWY_INLINE T scaled_hypot(T a, T b) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  constexpr auto kLarge = static_cast<T>(std::same_as<T, float> ? 0x1p40 : 0x1p450);
  constexpr auto kShrink = static_cast<T>(std::same_as<T, float> ? 0x1p-90 : 0x1p-700);
  const T size = std::max(std::abs(a), std::abs(b));
  const T scale = size > kLarge ? kShrink : size < 1 / kLarge ? 1 / kShrink : 1;
  const T unscale = size > kLarge ? 1 / kShrink : size < 1 / kLarge ? kShrink : 1;
  const T x = a * scale;
  const T y = b * scale;
  const T length = std::sqrt(x * x + y * y) * unscale;
  return std::abs(a) == kInfinity || std::abs(b) == kInfinity ? kInfinity : length;
}

/// Most blocks need no scale, which shows in their sums of squares.
template <class T>
void map_hypot(std::byte* out, const Source& a, const Source& b, const Source& /*c*/,
               std::int64_t blocks) {
  const hwy::HWY_NAMESPACE::CappedTag<T, kBlock> tag;
  const auto most = Set(tag, static_cast<T>(std::same_as<T, float> ? 0x1p78 : 0x1p898));
  const auto least = Div(Set(tag, 1), most);
  Cursor<T> first(a);
  Cursor<T> second(b);
  for (auto* to = reinterpret_cast<T*>(out); blocks > 0; --blocks, to += kBlock) {
    const T* x = first.next();
    const T* y = second.next();
    auto fits = Eq(most, most);
    for (std::size_t i = 0; i < kBlock; i += MaxLanes(tag)) {
      const auto p = LoadU(tag, x + i);
      const auto q = LoadU(tag, y + i);
      const auto squares = Add(Mul(p, p), Mul(q, q));
      fits = And(fits, And(Gt(squares, least), Lt(squares, most)));
      StoreU(Sqrt(squares), tag, to + i);
    }
    if (!AllTrue(tag, fits)) map_block<scaled_hypot<T>>(to, x, y);
  }
}

template <class T>
Map trigonometry(Op op) {
  switch (op) {
    case Op::sin: return library::sin<T>;
    case Op::cos: return library::cos<T>;
    case Op::tan: return library::tan<T>;
    case Op::asin: return library::asin<T>;
    case Op::acos: return library::acos<T>;
    case Op::atan: return library::atan<T>;
    case Op::atan2: return library::atan2<T>;
    default: return nullptr;
  }
}

Map float_maths(Op op) {
  switch (op) {
    case Op::exp: return map_vectors<float, hot::exp>;
    case Op::expm1: return map_vectors<float, hot::expm1>;
    case Op::log: return map_vectors<float, hot::log>;
    case Op::log1p: return map_vectors<float, hot::log1p>;
    case Op::log2: return map_vectors<float, hot::log2>;
    case Op::log10: return map_vectors<float, hot::log10>;
    case Op::sinh: return map_vectors<float, hot::sinh>;
    case Op::cosh: return map_vectors<float, hot::cosh>;
    case Op::tanh: return map_vectors<float, hot::tanh>;
    case Op::asinh: return map_vectors<float, hot::asinh>;
    case Op::acosh: return map_vectors<float, hot::acosh>;
    case Op::atanh: return map_vectors<float, hot::atanh>;
    case Op::erf: return map_vectors<float, hot::erf>;
    case Op::pow: return map_powers;
    case Op::hypot: return map_hypot<float>;
    default: return trigonometry<float>(op);
  }
}

Map double_maths(Op op) {
  switch (op) {
    case Op::exp: return library::exp<double>;
    case Op::expm1: return map_vectors<double, wide::expm1>;
    case Op::log: return library::log<double>;
    case Op::log1p: return map_vectors<double, wide::log1p>;
    case Op::log2: return library::log2<double>;
    case Op::log10: return library::log10<double>;
    case Op::sinh: return map_vectors<double, wide::sinh>;
    case Op::cosh: return map_vectors<double, wide::cosh>;
    case Op::tanh: return map_vectors<double, wide::tanh>;
    case Op::asinh: return map_vectors<double, wide::asinh>;
    case Op::acosh: return map_vectors<double, wide::acosh>;
    case Op::atanh: return map_vectors<double, wide::atanh>;
    case Op::erf: return library::erf<double>;
    case Op::pow: return map_double_powers;
    case Op::hypot: return map_hypot<double>;
    default: return trigonometry<double>(op);
  }
}

Map maths_map(Op op, DType dtype) {
  if (dtype == float32) return float_maths(op);
  return dtype == float64 ? double_maths(op) : nullptr;
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(maths_map);

Map find_maths(kernel::Op op, DType dtype) { return HWY_DYNAMIC_DISPATCH(maths_map)(op, dtype); }

}  // namespace plait::cpu
#endif

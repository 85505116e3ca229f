// The Maps that convert between dtypes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/casts.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/functors.h"
#include "backend/cpu/simd/loops-inl.h"
#include "base/dtypes.h"
#include "base/half.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class From, class To>
HWY_INLINE To cast(From x) {
  if constexpr (std::floating_point<From> && std::integral<To>) {
    return saturate<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <class From>
HWY_INLINE std::uint8_t is_nonzero(From x) {
  return x != 0;
}

template <DType half, class From>
HWY_INLINE float round_to(From x) {
  const float single = std::same_as<From, double> ? round_to_odd(x) : static_cast<float>(x);
  return half == float16 ? widen_float16(narrow_to_float16(single))
                         : widen_bfloat16(narrow_to_bfloat16(single));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
// These targets convert float16 in hardware. Elsewhere Highway's own conversion rounds wrongly.
template <class From, class To>
void convert_float16(std::byte* out, const Source& a, const Source& /*b*/, const Source& /*c*/,
                     std::int64_t blocks) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  Cursor<From> cursor(a);
  for (auto* to = reinterpret_cast<To*>(out); blocks > 0; --blocks, to += kBlock) {
    const From* from = cursor.next();
    for (std::size_t i = 0; i < kBlock; i += Lanes(wide)) {
      hn::Vec<decltype(narrow)> half;
      if constexpr (std::same_as<From, float>) {
        half = DemoteTo(narrow, LoadU(wide, from + i));
      } else {
        half = LoadU(narrow, from + i);
      }
      if constexpr (std::same_as<To, float>) {
        StoreU(PromoteTo(wide, half), wide, to + i);
      } else {
        StoreU(half, narrow, to + i);
      }
    }
  }
}

/// The compiler's own loop compares and blends. Here the instruction saturates below by itself.
void saturate_to_int32(std::byte* out, const Source& a, const Source& /*b*/, const Source& /*c*/,
                       std::int64_t blocks) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<std::int32_t, decltype(wide)> narrow;
  Cursor<double> cursor(a);
  for (auto* to = reinterpret_cast<std::int32_t*>(out); blocks > 0; --blocks, to += kBlock) {
    const double* from = cursor.next();
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kBlock; i += MaxLanes(wide)) {
      const auto x = LoadU(wide, from + i);
      StoreU(DemoteTo(narrow, IfThenElseZero(Eq(x, x), x)), narrow, to + i);
    }
  }
}

constexpr Map kDoubleToInt32 = saturate_to_int32;
constexpr Map kWidenFloat16 = convert_float16<hwy::float16_t, float>;
constexpr Map kNarrowFloat16 = convert_float16<float, hwy::float16_t>;
constexpr Map kRoundFloat16 = convert_float16<float, float>;
#else
constexpr Map kDoubleToInt32 = map_unary<cast<double, std::int32_t>, double>;
constexpr Map kWidenFloat16 = map_unary<widen_float16, std::uint16_t>;
constexpr Map kNarrowFloat16 = map_unary<narrow_to_float16, float>;
constexpr Map kRoundFloat16 = map_unary<round_to<float16, float>, float>;
#endif

template <class From>
Map cast_from(DType to) {
  if (to == bool_) return map_unary<is_nonzero<From>, From>;
  return with_lane_type(to, []<class To>() -> Map {
    if constexpr (std::integral<From> && std::integral<To>) {
      return map_unary<cast<From, std::make_unsigned_t<To>>, From>;
    } else {
      return map_unary<cast<From, To>, From>;
    }
  });
}

Map cast_map(DType from, DType to) {
  if (from == float64 && to == int32) return kDoubleToInt32;
  if (to == float16) {
    return from == float32 ? kRoundFloat16 : map_unary<round_to<float16, double>, double>;
  }
  if (to == bfloat16) {
    return from == float32 ? map_unary<round_to<bfloat16, float>, float>
                           : map_unary<round_to<bfloat16, double>, double>;
  }
  return with_lane_type(from, [&]<class From>() { return cast_from<From>(to); });
}

Map widening_map(DType half) {
  return half == float16 ? kWidenFloat16 : map_unary<widen_bfloat16, std::uint16_t>;
}

Map narrowing_map(DType half) {
  return half == float16 ? kNarrowFloat16 : map_unary<narrow_to_bfloat16, float>;
}

HWY_INLINE std::uint16_t without_sign(std::uint16_t bits) { return bits & 0x7fffU; }
HWY_INLINE std::uint16_t with_other_sign(std::uint16_t bits) { return bits ^ 0x8000U; }

Map sign_map(kernel::Op op) {
  if (op == kernel::Op::abs) return map_unary<without_sign, std::uint16_t>;
  return op == kernel::Op::negative ? map_unary<with_other_sign, std::uint16_t> : nullptr;
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(cast_map);
HWY_EXPORT(widening_map);
HWY_EXPORT(narrowing_map);
HWY_EXPORT(sign_map);

Map find_cast(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(cast_map)(from, to); }
Map find_widening(DType half) { return HWY_DYNAMIC_DISPATCH(widening_map)(half); }
Map find_narrowing(DType half) { return HWY_DYNAMIC_DISPATCH(narrowing_map)(half); }
Map find_sign_change(kernel::Op op) { return HWY_DYNAMIC_DISPATCH(sign_map)(op); }

}  // namespace plait::cpu
#endif

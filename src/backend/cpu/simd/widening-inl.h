// What the loops of products share: whole vectors, and loads of narrow numbers as those that they
// are summed in. Highway includes this once for each instruction set.
#if defined(PLAIT_WIDENING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_WIDENING_INL_H
#undef PLAIT_WIDENING_INL_H
#else
#define PLAIT_WIDENING_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <concepts>
#include <cstdint>

#include "base/half.h"
#include "plait/dtype.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class D, class From>
HWY_INLINE hn::Vec<D> load_widened(D tag, const From* from) {
  if constexpr (std::same_as<From, hn::TFromD<D>>) {
    return LoadU(tag, from);
  } else if constexpr (std::integral<From>) {
    return BitCast(tag, PromoteTo(hn::RebindToSigned<D>(), LoadU(hn::Rebind<From, D>(), from)));
  } else if constexpr (std::same_as<From, BFloat16>) {
    const auto bits = load_widened(hn::RebindToUnsigned<D>(), &from->bits);
    return BitCast(tag, hn::ShiftLeft<16>(bits));
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    using Half = hwy::float16_t;
    return PromoteTo(tag, LoadU(hn::Rebind<Half, D>(), reinterpret_cast<const Half*>(from)));
#else
    // Highway's own conversion has no infinities.
    std::array<float, hn::MaxLanes(D())> wide;
    for (std::size_t i = 0; i < wide.size(); ++i) wide[i] = widen_float16(from[i].bits);
    return LoadU(tag, wide.data());
#endif
  }
}

template <class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (std::floating_point<hn::TFromV<V>>) {
    return MulAdd(a, b, sum);
  } else {
    return Add(Mul(a, b), sum);
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

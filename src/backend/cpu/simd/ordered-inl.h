// Arithmetic whose arguments the compiler may not swap. Of two NaNs x86 gives the first, and
// assembled loops must give the same one.
#if defined(PLAIT_ORDERED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_ORDERED_INL_H
#undef PLAIT_ORDERED_INL_H
#else
#define PLAIT_ORDERED_INL_H
#endif

#include <hwy/highway.h>

#include <concepts>

#include "kernel/op.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

/// `op` is add, subtract or multiply.
template <kernel::Op op, class V>
HWY_INLINE V in_order(V a, V b) {
  using enum kernel::Op;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  using T = hwy::HWY_NAMESPACE::TFromV<V>;
  if constexpr (std::floating_point<T> && op != subtract) {
    V out;
    if constexpr (op == add && sizeof(T) == 4) {
      asm("vaddps %2, %1, %0" : "=v"(out.raw) : "v"(a.raw), "v"(b.raw));
    } else if constexpr (op == add) {
      asm("vaddpd %2, %1, %0" : "=v"(out.raw) : "v"(a.raw), "v"(b.raw));
    } else if constexpr (sizeof(T) == 4) {
      asm("vmulps %2, %1, %0" : "=v"(out.raw) : "v"(a.raw), "v"(b.raw));
    } else {
      asm("vmulpd %2, %1, %0" : "=v"(out.raw) : "v"(a.raw), "v"(b.raw));
    }
    return out;
  }
#endif
  if constexpr (op == multiply) {
    return Mul(a, b);
  } else {
    return op == add ? Add(a, b) : Sub(a, b);
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

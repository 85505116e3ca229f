// Turns a scalar function into a Map. Highway includes this once for each instruction set.
#if defined(PLAIT_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_LOOPS_INL_H
#undef PLAIT_LOOPS_INL_H
#else
#define PLAIT_LOOPS_INL_H
#endif

#include <hwy/highway.h>

#include "backend/cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

/// A fixed count and no aliasing: the compiler makes straight vector code of it.
template <auto function, class Out, class... In>
HWY_INLINE void map_block(Out* HWY_RESTRICT out, const In* HWY_RESTRICT... in) {
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
  for (int i = 0; i < kBlock; ++i) out[i] = function(in[i]...);
}

/// Walks through a Source block by block.
template <class T>
class Cursor {
 public:
  explicit Cursor(const Source& source)
      : at_(reinterpret_cast<const T*>(source.data)), step_(source.step) {}

  HWY_INLINE const T* next() {
    at_ += step_;
    return at_ - step_;
  }

 private:
  const T* at_;
  std::int64_t step_;
};

template <auto function, class... In>
HWY_INLINE void map_blocks(std::byte* out, std::int64_t blocks, Cursor<In>... in) {
  auto* to = reinterpret_cast<decltype(function(In{}...))*>(out);
  for (; blocks > 0; --blocks, to += kBlock) map_block<function>(to, in.next()...);
}

template <auto function, class A>
void map_unary(std::byte* out, const Source& a, const Source& /*b*/, const Source& /*c*/,
               std::int64_t blocks) {
  map_blocks<function>(out, blocks, Cursor<A>(a));
}

template <auto function, class A>
void map_binary(std::byte* out, const Source& a, const Source& b, const Source& /*c*/,
                std::int64_t blocks) {
  map_blocks<function>(out, blocks, Cursor<A>(a), Cursor<A>(b));
}

template <auto function, class A, class B>
void map_ternary(std::byte* out, const Source& a, const Source& b, const Source& c,
                 std::int64_t blocks) {
  map_blocks<function>(out, blocks, Cursor<A>(a), Cursor<B>(b), Cursor<B>(c));
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

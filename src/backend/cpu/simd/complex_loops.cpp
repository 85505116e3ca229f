#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/complex_loops.cpp"
#include "backend/cpu/simd/complex_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using kernel::Op;

/// Whole vectors of numbers, with their parts side by side. It gives where they end.
template <Op op, class T>
HWY_INLINE std::int64_t run_vectors([[maybe_unused]] const ComplexRow row) {
#if HWY_TARGET == HWY_SCALAR
  return 0;
#else
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  const auto source = [&](const std::byte* first, std::int64_t step) HWY_ATTR {
    const auto* parts = reinterpret_cast<const T*>(first);
    return [=, one = OddEven(Set(tag, parts[1]), Set(tag, parts[0]))](std::int64_t at)
               HWY_ATTR { return step == 0 ? one : LoadU(tag, parts + at); };
  };
  const auto left = source(row.a, row.a_step);
  const auto right = source(row.b, row.b_step);
  std::int64_t at = 0;
#pragma GCC unroll 2
  for (; at + kLanes <= 2 * row.count; at += kLanes) {
    const auto a = left(at);
    const auto b = right(at);
    T* const out = reinterpret_cast<T*>(row.out) + at;
    if constexpr (op == Op::multiply) {
      const auto by_real = Mul(DupEven(a), b);
      const auto by_imag = Mul(DupOdd(a), Reverse2(tag, b));
      StoreU(OddEven(Add(by_real, by_imag), Sub(by_real, by_imag)), tag, out);
    } else {
      StoreU(op == Op::add ? Add(a, b) : Sub(a, b), tag, out);
    }
  }
  return at / 2;
#endif
}

template <Op op, class T>
void loop(const ComplexRow& row) {
  const auto fits_vectors = [](std::int64_t step) { return step == 0 || step == 1; };
  const bool has_vectors =
      row.count > 1 && row.out_step == 1 && fits_vectors(row.a_step) && fits_vectors(row.b_step);
  for (std::int64_t at = has_vectors ? run_vectors<op, T>(row) : 0; at < row.count; ++at) {
    const T* const a = reinterpret_cast<const T*>(row.a) + 2 * at * row.a_step;
    const T* const b = reinterpret_cast<const T*>(row.b) + 2 * at * row.b_step;
    // Vectors of one lane keep the compiler from fusing a product with a sum.
    const hn::CappedTag<T, 1> tag;
    const std::array x{Set(tag, a[0]), Set(tag, a[1])};
    const std::array y{Set(tag, b[0]), Set(tag, b[1])};
    T* const out = reinterpret_cast<T*>(row.out) + 2 * at * row.out_step;
    for (const int i : {0, 1}) {
      const auto by_real = Mul(x[0], y[i]);
      const auto by_imag = Mul(x[1], y[1 - i]);
      const auto product = i == 0 ? Sub(by_real, by_imag) : Add(by_real, by_imag);
      out[i] = GetLane(op == Op::multiply ? product
                       : op == Op::add    ? Add(x[i], y[i])
                                          : Sub(x[i], y[i]));
    }
  }
}

template <class T>
ComplexLoop loop_for(Op op) {
  if (op == Op::multiply) return loop<Op::multiply, T>;
  return op == Op::add ? loop<Op::add, T> : loop<Op::subtract, T>;
}

ComplexLoop complex_loop(Op op, DType dtype) {
  return dtype == complex64 ? loop_for<float>(op) : loop_for<double>(op);
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(complex_loop);

ComplexLoop find_complex_loop(kernel::Op op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(complex_loop)(op, dtype);
}

}  // namespace plait::cpu
#endif

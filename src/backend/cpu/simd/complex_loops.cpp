#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/complex_loops.cpp"
#include "backend/cpu/simd/complex_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using kernel::Op;

template <class Tag>
struct Parts {
  /// Neighbouring numbers, or with no step one number in each lane.
  HWY_INLINE Parts(const hn::TFromD<Tag>* first, std::int64_t step) {
    if (step == 0 || hn::MaxLanes(Tag()) == 1) {
      re = Set(Tag(), first[0]);
      im = Set(Tag(), first[1]);
    } else {
      LoadInterleaved2(Tag(), first, re, im);
    }
  }

  hn::Vec<Tag> re;
  hn::Vec<Tag> im;
};

/// Whole vectors from `start` on. It gives where they end.
template <Op op, class Tag>
HWY_INLINE std::int64_t run(Tag tag, const ComplexRow row, std::int64_t start) {
  using T = hn::TFromD<Tag>;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  std::int64_t at = start;
  for (; at + kLanes <= row.count; at += kLanes) {
    const Parts<Tag> a(reinterpret_cast<const T*>(row.a) + 2 * at * row.a_step, row.a_step);
    const Parts<Tag> b(reinterpret_cast<const T*>(row.b) + 2 * at * row.b_step, row.b_step);
    T* const out = reinterpret_cast<T*>(row.out) + 2 * at * row.out_step;
    if constexpr (op == Op::add) {
      StoreInterleaved2(Add(a.re, b.re), Add(a.im, b.im), tag, out);
    } else if constexpr (op == Op::subtract) {
      StoreInterleaved2(Sub(a.re, b.re), Sub(a.im, b.im), tag, out);
    } else {
      StoreInterleaved2(Sub(Mul(a.re, b.re), Mul(a.im, b.im)),
                        Add(Mul(a.re, b.im), Mul(a.im, b.re)), tag, out);
    }
  }
  return at;
}

/// The same for a sum or a difference of neighbours, whose parts need no sorting out.
template <Op op, class Tag>
HWY_INLINE std::int64_t run_partwise(Tag tag, const ComplexRow row) {
  using T = hn::TFromD<Tag>;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  const std::int64_t count = row.count / kLanes * kLanes;
  for (std::int64_t at = 0; at < 2 * count; at += kLanes) {
    const auto a = LoadU(tag, reinterpret_cast<const T*>(row.a) + at);
    const auto b = LoadU(tag, reinterpret_cast<const T*>(row.b) + at);
    StoreU(op == Op::add ? Add(a, b) : Sub(a, b), tag, reinterpret_cast<T*>(row.out) + at);
  }
  return count;
}

template <Op op, class T>
void loop(const ComplexRow& row) {
  const auto fits_vectors = [](std::int64_t step) { return step == 0 || step == 1; };
  const bool has_vectors =
      row.out_step == 1 && fits_vectors(row.a_step) && fits_vectors(row.b_step);
  const hn::ScalableTag<T> tag;
  const bool is_partwise = op != Op::multiply && row.a_step == 1 && row.b_step == 1;
  std::int64_t done = 0;
  if (has_vectors) done = is_partwise ? run_partwise<op>(tag, row) : run<op>(tag, row, 0);
  run<op>(hn::CappedTag<T, 1>(), row, done);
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

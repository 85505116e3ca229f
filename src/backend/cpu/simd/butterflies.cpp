// The inner loops of a Fourier transform.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/butterflies.cpp"
#include "backend/cpu/simd/butterflies.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, Abreast<T>::kWidth>;

template <class T>
struct Complex {
  HWY_INLINE Complex plus(const Complex& z) const { return {Add(re, z.re), Add(im, z.im)}; }
  HWY_INLINE Complex minus(const Complex& z) const { return {Sub(re, z.re), Sub(im, z.im)}; }
  HWY_INLINE Complex plus_i(const Complex& z) const { return {Sub(re, z.im), Add(im, z.re)}; }
  HWY_INLINE Complex minus_i(const Complex& z) const { return {Add(re, z.im), Sub(im, z.re)}; }
  HWY_INLINE Complex plus(const Complex& z, T factor) const {
    const auto times = Set(Tag<T>(), factor);
    return {MulAdd(z.re, times, re), MulAdd(z.im, times, im)};
  }
  HWY_INLINE Complex times(const std::complex<T>& z) const {
    const auto x = Set(Tag<T>(), z.real());
    const auto y = Set(Tag<T>(), z.imag());
    return {NegMulAdd(im, y, Mul(re, x)), MulAdd(re, y, Mul(im, x))};
  }

  hn::Vec<Tag<T>> re;
  hn::Vec<Tag<T>> im;
};

/// The inputs and outputs of one butterfly, for one vector of transforms.
template <class T>
struct Wings {
  HWY_INLINE Complex<T> get(int j) const {
    const Abreast<T>& z = from[j * from_step];
    return {Load(Tag<T>(), &z.re[lane]), Load(Tag<T>(), &z.im[lane])};
  }
  HWY_INLINE void put(int k, Complex<T> z) const {
    if (k > 0 && turn > 0) z = z.times(roots[k * turn]);
    Store(z.re, Tag<T>(), &to[k * to_step].re[lane]);
    Store(z.im, Tag<T>(), &to[k * to_step].im[lane]);
  }

  const Abreast<T>* from;
  std::int64_t from_step;
  Abreast<T>* to;
  std::int64_t to_step;
  const std::complex<T>* roots;
  std::int64_t turn;
  std::size_t lane;
};

/// Terms j and radix - j have conjugate factors, so their sum and difference halve the work.
template <int kLargest, class T>
HWY_INLINE void odd_butterfly(const Wings<T>& wings, int radix) {
  std::array<Complex<T>, kLargest / 2 + 1> sums;
  std::array<Complex<T>, kLargest / 2 + 1> differences;
  const Complex<T> first = wings.get(0);
  Complex<T> total = first;
  for (int j = 1; j <= radix / 2; ++j) {
    sums[j] = wings.get(j).plus(wings.get(radix - j));
    differences[j] = wings.get(j).minus(wings.get(radix - j));
    total = total.plus(sums[j]);
  }
  wings.put(0, total);
  for (int k = 1; k <= radix / 2; ++k) {
    Complex<T> even = first;
    Complex<T> odd{Zero(Tag<T>()), Zero(Tag<T>())};
    for (int j = 1, power = k; j <= radix / 2; ++j, power += k - (power + k < radix ? 0 : radix)) {
      const std::complex<T>& root = wings.roots[power * wings.from_step];
      even = even.plus(sums[j], root.real());
      odd = odd.plus(differences[j], root.imag());
    }
    wings.put(k, even.plus_i(odd));
    wings.put(radix - k, even.minus_i(odd));
  }
}

/// With `kMaxRadix`, for any odd one.
template <int kRadix, class T>
void run_radix(const FourierPass<T> pass) {
  const int radix = kRadix == kMaxRadix ? pass.radix : kRadix;
  const std::int64_t step = pass.length / radix;
  for (std::int64_t turn = 0; turn < step; turn += pass.done) {
    for (std::int64_t i = 0; i < pass.done; ++i) {
      for (std::size_t lane = 0; lane < Abreast<T>::kWidth; lane += Lanes(Tag<T>())) {
        const Wings<T> wings{pass.from + turn + i,
                             step,
                             pass.to + radix * turn + i,
                             pass.done,
                             pass.roots,
                             turn,
                             lane};
        if constexpr (kRadix == 2) {
          wings.put(0, wings.get(0).plus(wings.get(1)));
          wings.put(1, wings.get(0).minus(wings.get(1)));
        } else if constexpr (kRadix == 4) {
          const Complex<T> even_sum = wings.get(0).plus(wings.get(2));
          const Complex<T> even_gap = wings.get(0).minus(wings.get(2));
          const Complex<T> odd_sum = wings.get(1).plus(wings.get(3));
          const Complex<T> odd_gap = wings.get(1).minus(wings.get(3));
          wings.put(0, even_sum.plus(odd_sum));
          wings.put(1, even_gap.minus_i(odd_gap));
          wings.put(2, even_sum.minus(odd_sum));
          wings.put(3, even_gap.plus_i(odd_gap));
        } else {
          odd_butterfly<kRadix>(wings, radix);
        }
      }
    }
  }
}

template <class T>
void run_any(const FourierPass<T>& pass) {
  switch (pass.radix) {
    case 2: run_radix<2>(pass); break;
    case 3: run_radix<3>(pass); break;
    case 4: run_radix<4>(pass); break;
    case 5: run_radix<5>(pass); break;
    default: run_radix<kMaxRadix>(pass);
  }
}

void single_pass(const FourierPass<float>& pass) { run_any(pass); }
void double_pass(const FourierPass<double>& pass) { run_any(pass); }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(single_pass);
HWY_EXPORT(double_pass);

void run_pass(const FourierPass<float>& pass) { HWY_DYNAMIC_DISPATCH(single_pass)(pass); }
void run_pass(const FourierPass<double>& pass) { HWY_DYNAMIC_DISPATCH(double_pass)(pass); }

}  // namespace plait::cpu
#endif

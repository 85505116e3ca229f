#pragma once

#include <array>
#include <complex>
#include <cstdint>

#include "backend/cpu/simd/simd.h"

namespace plait::cpu {

/// One complex number of each of several transforms, which vector code works on side by side.
template <class T>
struct alignas(kLine) Abreast {
  static constexpr int kWidth = kLine / sizeof(T);

  std::array<T, kWidth> re;
  std::array<T, kWidth> im;
};

/// A butterfly of an odd radix takes its square in multiplications. Past this, Bluestein's three
/// longer transforms cost less.
inline constexpr int kMaxRadix = 61;

/// One pass of Stockham's forward transform, which needs no reordering.
template <class T>
struct FourierPass {
  int radix;                     // 2, 4, or odd.
  std::int64_t done;             // The product of the earlier passes' radices.
  std::int64_t length;           // Of the whole transform.
  const std::complex<T>* roots;  // All those of unity for that length, clockwise.
  const Abreast<T>* from;
  Abreast<T>* to;
};

void run_pass(const FourierPass<float>& pass);
void run_pass(const FourierPass<double>& pass);

}  // namespace plait::cpu

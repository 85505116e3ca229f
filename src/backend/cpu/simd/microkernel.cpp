// The inner loop of a matrix product.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/microkernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <concepts>
#include <tuple>

#include "backend/cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The tile of C fills the registers that a row of B and a value of A leave free.
constexpr int kRows = 6;
constexpr int kVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <class T>
constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

template <class T>
void multiply(std::int64_t k, const T* a, const T* b, T* c, const std::int64_t* row_offsets,
              const std::int64_t* column_offsets, bool accumulate) {
  const hn::ScalableTag<T> tag;
  using Row = std::array<hn::Vec<decltype(tag)>, kVectors>;
  std::array<Row, kRows> sums;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = Zero(tag);
      __builtin_prefetch(c + row_offsets[row] + column_offsets[v * kLanes<T>], 1);
    }
  }

#pragma GCC unroll 4
  for (const T* end = a + k; a != end; ++a, b += kVectors * kLanes<T>) {
    Row from_b;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) from_b[v] = LoadU(tag, b + v * kLanes<T>);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const auto from_a = Set(tag, a[row * Microkernel<T>::kPitch]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (std::floating_point<T>) {
          sums[row][v] = MulAdd(from_a, from_b[v], sums[row][v]);
        } else {
          sums[row][v] = Add(Mul(from_a, from_b[v]), sums[row][v]);
        }
      }
    }
  }

#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      T* to = c + row_offsets[row] + column_offsets[v * kLanes<T>];
      StoreU(accumulate ? Add(LoadU(tag, to), sums[row][v]) : sums[row][v], tag, to);
    }
  }
}

template <class T>
void pack_panels(T* to, std::int64_t panel_stride, const T* from, std::int64_t stride,
                 std::int64_t k, std::int64_t panels) {
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kColumns = kVectors * kLanes<T>;
  for (std::int64_t panel = 0; panel < panels; ++panel, to += panel_stride, from += kColumns) {
    for (std::int64_t row = 0; row < k; ++row) {
      for (int v = 0; v < kVectors; ++v) {
        StoreU(LoadU(tag, from + row * stride + v * kLanes<T>), tag,
               to + row * kColumns + v * kLanes<T>);
      }
    }
  }
}

template <class... T>
void fill_in(std::tuple<Microkernel<T>...>* kernels) {
  *kernels = {
      Microkernel<T>{kRows, kVectors * kLanes<T>, kLanes<T>, multiply<T>, pack_panels<T>}...};
}

using Microkernels = std::tuple<Microkernel<float>, Microkernel<double>, Microkernel<std::uint32_t>,
                                Microkernel<std::uint64_t>>;

void microkernels(Microkernels* kernels) { fill_in(kernels); }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(microkernels);

template <class T>
Microkernel<T> find_microkernel() {
  HWY_NAMESPACE::Microkernels kernels;
  HWY_DYNAMIC_DISPATCH(microkernels)(&kernels);
  return std::get<Microkernel<T>>(kernels);
}

template Microkernel<float> find_microkernel();
template Microkernel<double> find_microkernel();
template Microkernel<std::uint32_t> find_microkernel();
template Microkernel<std::uint64_t> find_microkernel();

}  // namespace plait::cpu
#endif
